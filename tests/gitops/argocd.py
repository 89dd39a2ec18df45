"""Runs the scripts of deploy/argocd as Argo CD does: in Lua 5.1, with few of its libraries.

Argo CD (util/lua/lua.go) opens the package, base and table libraries. It has no global `os`, but preloads a module
of that name with `time` and `date`.
"""

from pathlib import Path

import yaml
from lupa import lua51

FOLDER = Path(__file__).parents[2] / "deploy" / "argocd"
_SETTINGS = yaml.safe_load((FOLDER / "argocd-cm.yaml").read_text())["data"]
_LIMITS = """
    local safe_os = {time = os.time, date = os.date}
    package.preload.os = function() return safe_os end
    debug.setmetatable("", nil)
    for _, name in ipairs({"os", "string", "math", "io", "debug", "coroutine", "python"}) do
        _G[name], package.loaded[name] = nil, nil
    end
    package.path, package.cpath = "", ""
"""


def run_lua(script, resource):
    lua = lua51.LuaRuntime()
    lua.execute(_LIMITS)
    lua.globals().obj = lua.table_from(resource, recursive=True)
    return _from_lua(lua.execute(script))


def _from_lua(value):
    if lua51.lua_type(value) != "table":
        return value
    items = {key: _from_lua(each) for key, each in value.items()}
    return [items[key] for key in sorted(items)] if 1 in items else items


def health(resource):
    return run_lua(_SETTINGS[f"resource.customizations.health.clawflow.dev_{resource['kind']}"], resource)


def _actions(resource):
    return yaml.safe_load(_SETTINGS[f"resource.customizations.actions.clawflow.dev_{resource['kind']}"])


def buttons(resource):
    """The actions that are enabled."""
    found = run_lua(_actions(resource)["discovery.lua"], resource)
    assert set(found) == {each["name"] for each in _actions(resource)["definitions"]}
    return {name for name, action in found.items() if not action["disabled"]}


def press(kubectl, resource, name):
    """Carry out what the action returns. Returns the object that it created, if any."""
    assert name in buttons(resource)
    [script] = [each["action.lua"] for each in _actions(resource)["definitions"] if each["name"] == name]
    outcome = run_lua(script, resource)
    if isinstance(outcome, list):
        [change] = outcome
        assert change["operation"] == "create"
        kubectl.apply(change["resource"])
        return change["resource"]
    changed = {key: value for key, value in outcome["spec"].items() if value != resource["spec"].get(key)}
    patch = yaml.safe_dump({"spec": changed})
    kubectl("patch", resource["kind"], resource["metadata"]["name"], "--type=merge", "-p", patch)
    return None
