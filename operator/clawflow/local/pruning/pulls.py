"""Which branches an open pull request needs."""

import os
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from clawflow.api.repo import PullRequest
from clawflow.local.pruning.remote import Refs, UserRemote
from clawflow.publisher import forges
from clawflow.publisher.credentials import Credentials
from clawflow.publisher.exchange import PublisherError

TOKEN_VARIABLE = "CLAWFLOW_FORGE_TOKEN"
# These are for one host each, and are sent to no other.
_USUAL_VARIABLES = {"api.github.com": ("GH_TOKEN", "GITHUB_TOKEN"), "gitlab.com": ("GITLAB_TOKEN",)}


async def needed_branches(remote: UserRemote, refs: Refs, forge: PullRequest) -> tuple[set[str], str | None]:
    """The branches, and why the forge could not be asked, if it could not.

    Git itself shows the head of every pull request, but not whether it is open. So without the forge's answer,
    every branch that is at such a commit counts.
    """
    try:
        return await _ask(remote, forge), None
    except PublisherError as error:
        return {branch for branch, commit in refs.heads.items() if commit in refs.proposed}, str(error)


async def _ask(remote: UserRemote, forge: PullRequest) -> set[str]:
    try:
        _, api = forges.locate(remote.address, forge)
    except PublisherError:
        raise PublisherError("Denied", "name it with --forge and --api-base") from None
    variables = (TOKEN_VARIABLE, *_USUAL_VARIABLES.get(urlsplit(api).netloc, ()))
    token = next(filter(None, map(os.environ.get, variables)), None) or remote.password()
    if not token:
        raise PublisherError("Denied", f"set {TOKEN_VARIABLE} to a token for {api}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "token").write_text(token)
        return await forges.branches_in_use(remote.address, Credentials(Path(folder), "repo"), forge)
