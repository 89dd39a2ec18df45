"""The `clawflow` command. Only the module of the command that is run is imported, so that it starts fast."""

import sys

from clawflow import importing

# name: (module and function in this package, help). A `typer.Typer` in place of a function is a group.
COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "On this machine": {
        "demo": ("demo:demo", "Run an example on a local control plane, and show its commits"),
        "up": ("up:up", "Start a local control plane and the operator"),
        "run": ("run:run", "Run one Flow with no cluster"),
        "operator": ("operator:operator", "Start the operator on the current kubeconfig"),
    },
    "Writing Flows": {
        "plan": ("plan:plan", "Have an agent read the repository and draft a Flow"),
        "agents": ("agents:app", "Create, edit or chat with an Agent"),
        "validate": ("validate:validate", "Check manifests, and name the line of every mistake"),
        "graph": ("graph:graph", "Print a Flow's or a Run's tasks as a Mermaid chart"),
        "import": ("importing:import_", "Turn another tool's workflow into a Flow"),
    },
    "Starting and steering Runs": {
        "submit": ("submit:submit", "Start a Run of a Flow in the cluster, or in a file"),
        "suspend": ("steering:suspend", "Start no more of a Run's tasks"),
        "resume": ("steering:resume", "Let a suspended Run go on"),
        "cancel": ("steering:cancel", "Stop a Run for good"),
    },
    "Looking at Runs": {
        "list": ("listing:list_", "List Runs, Flows, Agents or Decisions"),
        "get": ("watching:get", "Show a Run's tasks, times and cost"),
        "watch": ("watching:watch", "Show a Run live, until it ends"),
        "logs": ("records:logs", "Print or follow tasks' logs and agents' transcripts"),
        "output": ("records:output", "Print a task's full output"),
        "diff": ("records:diff", "Print the changes that a Run made"),
        "audit": ("records:audit", "Print all that happened in a Run, and who decided what"),
        "attach": ("attach:attach", "Look at an agent's tmux pane"),
        "dashboard": ("dashboard:dashboard", "Open the dashboard in a browser"),
    },
    "Deciding": {
        "approve": ("deciding:approve", "Approve a task that waits"),
        "reject": ("deciding:reject", "Reject a task that waits; an agent gets the comment"),
        "retry": ("deciding:retry", "Try a paused task again, or go on with a failed Run"),
        "skip": ("deciding:skip", "Go on without a paused task"),
        "merge": ("deciding:merge", "Merge the result that you reviewed"),
        "dismiss": ("deciding:dismiss", "End a Run without merging its result"),
        "feedback": ("deciding:feedback", "Ask the agents to change their result"),
    },
    "Upkeep": {
        "doctor": ("doctor:doctor", "Check this machine and the cluster, or make a support bundle"),
        "prune": ("prune:prune", "Delete the branches that finished Runs left in a repository"),
        "mcp": ("mcp:mcp", "Serve Flows to an MCP client"),
        "completion": ("completion:completion", "Print the completion script for a shell"),
    },
}

_KUBECTL_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig", "-o", "--output")


def main() -> None:
    with importing.quickly():
        from clawflow.cli.root import app

    try:
        app(args=_command_first(sys.argv[1:]), prog_name="clawflow")
    except Exception as error:
        from clawflow.cli.errors import fail

        fail(error)


def _command_first(arguments: list[str]) -> list[str]:
    """kubectl's flags may come before the command, as they may in kubectl."""
    count = 0
    while count < len(arguments) and arguments[count].startswith(_KUBECTL_FLAGS):
        count += 2 if arguments[count] in _KUBECTL_FLAGS else 1
    flags, rest = arguments[:count], arguments[count:]
    end = rest.index("--") if "--" in rest else len(rest)
    return [*rest[:end], *flags, *rest[end:]]
