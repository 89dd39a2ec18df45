"""The environment of a Run's processes: what its Flow names, and next to nothing of the runner's own."""

import os
import pwd
from collections import ChainMap
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from clawflow import toolchain
from clawflow.api.env import HasEnv, Mount, read_mounted
from clawflow.api.reasons import Reason
from clawflow.api.secret_values import SecretValues
from clawflow.api.wire import RunBrief
from clawflow.processes import RUN_MARKER
from clawflow.runner.attempt import TaskFailure
from clawflow.runner.audit import exposed_values
from clawflow.runner.folder import RunFolder
from clawflow.runner.values import render_text

KIND_NAMES = {"secrets": "Secret", "configmaps": "ConfigMap"}


def _inherited() -> dict[str, str]:
    """A runner that cron, systemd or a container started may lack these, and programs count on them."""
    return {
        # Whether git-lfs must be fetched is known only after the clone.
        "PATH": toolchain.path_with("git-lfs", os.environ.get("PATH") or "/usr/local/bin:/usr/bin:/bin"),
        "USER": os.environ.get("USER") or _user_name(),
        "LANG": os.environ.get("LANG") or "C.UTF-8",
    }


def _user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # A container may run as a user that its image does not list.
        return "clawflow"


class Environment:
    def __init__(self, brief: RunBrief, mounts: Path, folder: RunFolder) -> None:
        self._flow = brief.flow
        self._sources = {
            (m.kind, m.name): read_mounted(mounts / m.kind / m.name) for m in brief.flow.mounts()
        }
        self.base = _inherited() | {"HOME": str(folder.home), RUN_MARKER: brief.uid}
        secrets = (mounts / kind / name for kind, name in self._sources if kind == "secrets")
        self.secrets = SecretValues(secrets, folder.root)
        self.mask = self.secrets.masker(exposed_values(folder))

    def scope(self, names: Mapping[str, Any], *layers: HasEnv) -> Mapping[str, Any]:
        """`names`, and `env`."""
        return ChainMap({"env": _LazyEnv(self, names, layers)}, names)  # type: ignore[arg-type]

    def for_process(self, names: Mapping[str, Any], *layers: HasEnv) -> dict[str, str]:
        """Later layers win, and their templates can read the earlier ones."""
        env = dict(self.base)
        scope: Mapping[str, Any] = ChainMap({"env": env}, names)  # type: ignore[arg-type]
        for layer in (self._flow, *layers):
            for source in layer.env_from:
                keys = self._lookup(Mount.of(source.secret_ref, source.config_map_ref))
                env |= {source.prefix + key: value for key, value in keys.items()}
            for variable in layer.env:
                if origin := variable.value_from:
                    keys = self._lookup(Mount.of(origin.secret_key_ref, origin.config_map_key_ref))
                    env.update((variable.name, value) for value in keys.values())
                else:
                    env[variable.name] = render_text(variable.value or "", scope)
        for name, value in env.items():
            if "\0" in value:
                raise TaskFailure(
                    Reason.TEMPLATE_ERROR, f"env {name} holds a NUL byte, which no process can take"
                )
        return env | {RUN_MARKER: self.base[RUN_MARKER]}

    def _lookup(self, mount: Mount) -> Mapping[str, str]:
        keys = self._sources[mount.kind, mount.name]
        if keys is not None and (mount.key is None or mount.key in keys):
            return keys if mount.key is None else {mount.key: keys[mount.key]}
        if mount.optional:
            return {}
        problem = "was not found" if keys is None else f"has no key {mount.key!r}"
        raise TaskFailure(Reason.MISSING_SECRET, f"{KIND_NAMES[mount.kind]} {mount.name!r} {problem}")


class _LazyEnv(Mapping[str, str]):
    """Worked out only if read, so that a task's `when` can guard the templates in its `env`."""

    def __init__(
        self, environment: Environment, names: Mapping[str, Any], layers: tuple[HasEnv, ...]
    ) -> None:
        self._make = partial(environment.for_process, names, *layers)

    @cached_property
    def _values(self) -> dict[str, str]:
        return self._make()

    def __getitem__(self, name: str) -> str:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
