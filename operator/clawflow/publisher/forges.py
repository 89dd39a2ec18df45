"""Opens or updates a pull request on GitHub or GitLab.

The forge itself is the record of what was done: every call looks before it creates, so a crash at any
point is mended by calling again.
"""

import asyncio
import itertools
import re
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from clawflow.api.repo import PullRequest as Settings
from clawflow.publisher.address import Address
from clawflow.publisher.credentials import Credentials
from clawflow.publisher.exchange import PublisherError, RateLimited

T = TypeVar("T")

# GitLab denies that a branch exists until it has processed the push, which has been seen to take 37 s.
BRANCH_PATIENCE = 60.0

PAGE_SIZE = 100
_TITLE_LIMIT = 240
_BODY_LIMIT = 60_000
# The first two serve SSH on port 443, and so no API.
_ALIASES = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com", "www.github.com": "github.com"}


@dataclass(frozen=True)
class Proposal:
    head: str
    base: str
    commit: str
    title: str
    body: str


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    open: bool
    commit: str
    draft: bool
    head: str | None  # None if the branch is in a fork
    base: str


class _Moved(PublisherError):
    """The repository was renamed or transferred. Git follows that by itself."""


class _BranchPending(PublisherError):
    """The forge has not seen the branch that was just pushed."""


class _Forge(ABC):
    def __init__(
        self, client: httpx.AsyncClient, project: str, config: Settings, credentials: Credentials
    ) -> None:
        self.client, self.project, self.config, self.credentials = client, project, config, credentials

    @abstractmethod
    async def present_name(self) -> str: ...

    @abstractmethod
    def search(self, proposal: Proposal | None) -> AsyncIterator[PullRequest]:
        """Ask for those between the proposal's branches, or else for the open ones. The newest come first."""

    @abstractmethod
    async def create(self, proposal: Proposal) -> PullRequest: ...

    @abstractmethod
    async def update(self, existing: PullRequest, proposal: Proposal) -> None: ...

    async def find(self, proposal: Proposal) -> list[PullRequest]:
        """Those between the same two branches. Gitea ignores the filters, so each one is looked at."""
        found = []
        async for pull in self.search(proposal):
            if (pull.head, pull.base) == (proposal.head, proposal.base):
                found.append(pull)
                if pull.open:
                    break
        return found

    async def pages(self, path: str, query: dict[str, str]) -> AsyncIterator[Any]:
        """Every item of a list. A page is asked for by its number, so that no link can lead the token away."""
        for page in itertools.count(1):
            paging = {"page": page, "per_page": PAGE_SIZE, "limit": PAGE_SIZE}  # `limit` is Gitea's word
            response = await self._request("GET", path, params=query | paging)
            items = response.json()
            if not isinstance(items, list):
                raise TypeError("not a list")
            for item in items:
                yield item
            if not items or "next" not in response.links:
                return

    async def call(self, method: str, path: str, **arguments: Any) -> Any:
        return (await self._request(method, path, **arguments)).json()

    async def _request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        response = await self.client.request(method, path, **arguments)
        if response.is_success:
            return response
        said = " ".join(self.credentials.hide(response.text).split())[:500]
        call = f"{method} {response.url.copy_with(query=None)}"
        message = f"repo.pullRequest: {call} answered {response.status_code}: {said}"
        if response.is_redirect:
            raise _Moved("Refused", message)
        if response.status_code == 400 and re.search(r"source_branch\W+does not exist", said):
            raise _BranchPending("Unreachable", message)
        if (seconds := _asked_pause(response)) is not None:
            raise RateLimited(message, seconds)
        raise PublisherError("Unreachable" if response.is_server_error else "Refused", message)


def _asked_pause(response: httpx.Response) -> float | None:
    """For how long a rate limit holds, by GitHub's rules. GitLab always sends Retry-After."""
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(float(headers["x-ratelimit-reset"]) - time.time(), 1)
    return 60 if response.status_code == 429 or "rate limit" in response.text else None


class _GitHub(_Forge):
    async def present_name(self) -> str:
        return str((await self.call("GET", f"repos/{self.project}", follow_redirects=True))["full_name"])

    async def search(self, proposal: Proposal | None) -> AsyncIterator[PullRequest]:
        query = {"state": "open"}
        if proposal:
            owner = self.project.partition("/")[0]
            query = {"head": f"{owner}:{proposal.head}", "base": proposal.base, "state": "all"}
        async for pull in self.pages(f"repos/{self.project}/pulls", query):
            yield self._read(pull)

    async def create(self, proposal: Proposal) -> PullRequest:
        fields = {"head": proposal.head, "base": proposal.base, "draft": self.config.draft}
        text = {"title": proposal.title, "body": proposal.body}
        created = self._read(await self.call("POST", f"repos/{self.project}/pulls", json=fields | text))
        await self._label(created)
        return created

    async def update(self, existing: PullRequest, proposal: Proposal) -> None:
        text = {"title": proposal.title, "body": proposal.body}
        await self.call("PATCH", f"repos/{self.project}/pulls/{existing.number}", json=text)
        await self._label(existing)

    async def _label(self, pull: PullRequest) -> None:
        if self.config.labels:
            path = f"repos/{self.project}/issues/{pull.number}/labels"
            await self.call("POST", path, json={"labels": self.config.labels})

    @staticmethod
    def _read(pull: Any) -> PullRequest:
        head, base = pull["head"], pull["base"]
        # The head has no repository once its fork is deleted.
        from_here = head["repo"] and head["repo"]["id"] == base["repo"]["id"]
        return PullRequest(
            number=pull["number"],
            url=pull["html_url"],
            open=pull["state"] == "open",
            commit=head["sha"],
            draft=pull.get("draft", False),
            head=head["ref"] if from_here else None,
            base=base["ref"],
        )


class _GitLab(_Forge):
    @property
    def path(self) -> str:
        return f"projects/{quote(self.project, safe='')}/merge_requests"

    async def present_name(self) -> str:
        project = await self.call("GET", self.path.removesuffix("/merge_requests"), follow_redirects=True)
        return str(project["path_with_namespace"])

    async def search(self, proposal: Proposal | None) -> AsyncIterator[PullRequest]:
        query = {"state": "opened"}
        if proposal:
            query = {"source_branch": proposal.head, "target_branch": proposal.base}
        async for request in self.pages(self.path, query):
            yield self._read(request)

    async def create(self, proposal: Proposal) -> PullRequest:
        fields = {"source_branch": proposal.head, "target_branch": proposal.base}
        fields |= self._text(proposal, self.config.draft, "labels")
        deadline, pause = time.monotonic() + BRANCH_PATIENCE, 0.25
        while True:
            try:
                return self._read(await self.call("POST", self.path, json=fields))
            except _BranchPending:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(pause)
            pause = min(2 * pause, 5)

    async def update(self, existing: PullRequest, proposal: Proposal) -> None:
        # Being a draft is part of the title, and a person may have changed it since.
        fields = self._text(proposal, existing.draft, "add_labels")
        await self.call("PUT", f"{self.path}/{existing.number}", json=fields)

    def _text(self, proposal: Proposal, draft: bool, labels: str) -> dict[str, str]:
        # GitLab would run a line such as `/merge` in an agent's report as a command of the token's owner.
        body = re.sub(r"(?m)^([ \t]*)(/\w+)(?=\s|$)", r"\1\\\2", proposal.body.replace("\r", ""))
        text = {"title": f"Draft: {proposal.title}" if draft else proposal.title, "description": body}
        return text | ({labels: ",".join(self.config.labels)} if self.config.labels else {})

    @staticmethod
    def _read(request: Any) -> PullRequest:
        from_here = request["source_project_id"] == request["target_project_id"]
        return PullRequest(
            number=request["iid"],
            url=request["web_url"],
            open=request["state"] in ("opened", "locked"),
            commit=request["sha"],
            draft=request["draft"],
            head=request["source_branch"] if from_here else None,
            base=request["target_branch"],
        )


def locate(address: Address, config: Settings) -> tuple[str, str]:
    """The kind of forge and the base of its API."""
    host = _ALIASES.get(address.host, address.host)
    hint = f"{host} {config.api_base or ''}"
    signs = {"github": ("github", "/api/v3", ".ghe.com"), "gitlab": ("gitlab", "/api/v4")}
    guess = next((name for name, words in signs.items() if any(word in hint for word in words)), None)
    provider = config.forge or guess
    if provider is None:
        raise PublisherError(
            "Denied", f"repo.pullRequest.forge: say whether {address.url} is on github or gitlab"
        )
    if config.api_base:
        return provider, config.api_base
    if not host:
        raise PublisherError("Denied", "repo.pullRequest.apiBase: it is needed when repo.url is a path")
    if host == "github.com" or host.endswith(".ghe.com"):
        return provider, f"https://api.{host}"
    scheme = "http" if address.scheme == "http" else "https"
    return provider, f"{scheme}://{host}{signs[provider][1]}"


def project_of(address: Address, provider: str, api: str) -> str:
    if provider == "github":
        return "/".join(address.project.split("/")[-2:])
    # GitLab can be served below a path, which is then in its HTTP addresses and in no project's name.
    root = httpx.URL(api).path.rstrip("/").removesuffix("/api/v4").strip("/")
    return (
        address.project.removeprefix(f"{root}/") if address.scheme in ("http", "https") else address.project
    )


async def propose(
    address: Address, credentials: Credentials, config: Settings, proposal: Proposal
) -> PullRequest:
    title = " ".join(proposal.title.split())[:_TITLE_LIMIT]
    proposal = Proposal(proposal.head, proposal.base, proposal.commit, title, proposal.body[:_BODY_LIMIT])
    return await _using(address, credentials, config, lambda forge: _ensure(forge, proposal))


async def verify(address: Address, credentials: Credentials, config: Settings) -> None:
    """Raises PublisherError unless the forge is found, and shows pull requests to the token."""
    await _using(address, credentials, config, lambda forge: anext(forge.search(None), None))


async def branches_in_use(address: Address, credentials: Credentials, config: Settings) -> set[str]:
    """The branches that open pull requests come from or go to. Deleting one would close its pull request."""

    async def collect(forge: _Forge) -> set[str]:
        return {branch async for pull in forge.search(None) for branch in (pull.head, pull.base) if branch}

    return await _using(address, credentials, config, collect)


async def _using(
    address: Address, credentials: Credentials, config: Settings, work: Callable[[_Forge], Awaitable[T]]
) -> T:
    """Do `work` on the repository's forge, and turn whatever goes wrong into a PublisherError."""
    provider, api = locate(address, config)
    token = credentials.token
    if not token:
        raise PublisherError(
            "Denied", "repo.secretRef: a pull request needs a Secret with `token` or `password`"
        )
    try:
        trust = ssl.create_default_context(cafile=credentials.authority)
    except ssl.SSLError:
        raise PublisherError("Denied", "repo.secretRef: `ca.crt` is not a certificate in PEM form") from None
    headers = {"Authorization": f"Bearer {token}", "User-Agent": "clawflow"}
    try:
        async with httpx.AsyncClient(base_url=api, headers=headers, verify=trust, timeout=30) as client:
            kind = _GitHub if provider == "github" else _GitLab
            forge = kind(client, project_of(address, provider, api), config, credentials)
            try:
                return await work(forge)
            except _Moved:
                # Following is not enough: GitLab redirects only a GET, and GitHub's filter names the owner.
                forge.project = await forge.present_name()
                return await work(forge)
    except (httpx.LocalProtocolError, UnicodeError):
        # The library's own message would quote the header.
        raise PublisherError("Denied", "repo.secretRef: the token is not one line of ASCII") from None
    except httpx.HTTPError as error:
        detail = str(error) or type(error).__name__
        raise PublisherError("Unreachable", f"repo.pullRequest: cannot reach {api}: {detail}") from None
    except (ValueError, LookupError, TypeError, httpx.InvalidURL):
        raise PublisherError("Denied", f"repo.pullRequest.apiBase: {api} is not {provider}'s API") from None


async def _ensure(forge: _Forge, proposal: Proposal) -> PullRequest:
    found = await forge.find(proposal)
    if not any(pull.open for pull in found):
        # Someone has already merged or closed this very work.
        if settled := next((pull for pull in found if pull.commit == proposal.commit), None):
            return settled
        try:
            return await forge.create(proposal)
        except RateLimited:
            raise
        except PublisherError:
            # Another Run may have opened it meanwhile: a forge allows one for each pair of branches.
            found = await forge.find(proposal)
            if not any(pull.open for pull in found):
                raise
    existing = next(pull for pull in found if pull.open)
    await forge.update(existing, proposal)
    return existing
