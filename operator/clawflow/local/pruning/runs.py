"""Which Runs are unfinished, in a cluster and on this machine. Each is known by the name in its branches."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from clawflow.client.cluster import connect, is_finished
from clawflow.client.errors import ClientError, NoCluster
from clawflow.planner.events import Begun
from clawflow.planner.planner import Planner
from clawflow.runner.folder import RunFolder
from clawflow.runner.journal import Damaged, Journal


async def in_cluster(namespace: str | None, context: str | None, kubeconfig: Path | None) -> dict[str, bool]:
    """Whether each Run in the cluster has finished. It is empty where there is no cluster with Clawflow."""
    try:
        async with connect(namespace, context, kubeconfig) as cluster:
            try:
                rows = await cluster.within("").rows("Run", exact=True)
            except ClientError as error:
                if error.status != 403:
                    raise
                if not namespace:
                    problem = "You may not list the Runs of all namespaces, and any of them could be at work"
                    raise ClientError(f"{problem}. Name the one that uses this repository with -n.") from None
                rows = await cluster.rows("Run", exact=True)
    except ClientError as error:
        absent = isinstance(error, NoCluster) or error.status == 501
        if absent and not (namespace or context or kubeconfig):
            return {}
        raise ClientError(f"{error} If no Run of a cluster uses this repository, add --no-cluster.") from None
    return {f"{row['name']}-{row['metadata']['uid'][:8]}": is_finished({"status": row}) for row in rows}


def on_this_machine(folder: Path, runs: Collection[str]) -> dict[str, bool]:
    """Whether each of `runs` that `clawflow run` keeps in `folder` has finished."""
    folders = {run: RunFolder(folder / run.rpartition("-")[0]) for run in runs}
    return {run: _has_finished(it) for run, it in folders.items() if it.journal.is_file()}


def _has_finished(folder: RunFolder) -> bool:
    """A Run that is running, or whose journal cannot be read, counts as unfinished."""
    try:
        with closing(Journal(folder)) as journal:
            journal.lock(wait=False)
            events = journal.read()
            if not isinstance(begun := next(events, None), Begun):
                return False
            planner = Planner(begun)
            for event in events:
                planner.apply(event)
            return planner.finished
    except (OSError, Damaged, LookupError, ValueError):
        return False
