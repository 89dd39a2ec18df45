"""Opens or updates a pull request on GitHub or GitLab.

The forge itself is the record of what was done: every call looks before it creates, so a crash at any
point is mended by calling again.
"""

import re
import ssl
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx

from clawflow.api.repo import PullRequest as Settings
from clawflow.publisher.address import Address
from clawflow.publisher.credentials import Credentials
from clawflow.publisher.exchange import PublisherError, RateLimited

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


class _Moved(PublisherError):
    """The repository was renamed or transferred. Git follows that by itself."""


class _Forge(ABC):
    def __init__(
        self, client: httpx.AsyncClient, project: str, config: Settings, credentials: Credentials
    ) -> None:
        self.client, self.project, self.config, self.credentials = client, project, config, credentials

    @abstractmethod
    async def present_name(self) -> str: ...

    @abstractmethod
    async def find(self, proposal: Proposal) -> list[PullRequest]:
        """Those between the same two branches, newest first."""

    @abstractmethod
    async def create(self, proposal: Proposal) -> PullRequest: ...

    @abstractmethod
    async def update(self, existing: PullRequest, proposal: Proposal) -> None: ...

    async def call(self, method: str, path: str, **arguments: Any) -> Any:
        response = await self.client.request(method, path, **arguments)
        if response.is_success:
            return response.json()
        said = " ".join(self.credentials.hide(response.text).split())[:500]
        call = f"{method} {response.url.copy_with(query=None)}"
        message = f"repo.pullRequest: {call} answered {response.status_code}: {said}"
        if response.is_redirect:
            raise _Moved("Refused", message)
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

    async def find(self, proposal: Proposal) -> list[PullRequest]:
        owner = self.project.partition("/")[0]
        query = {"head": f"{owner}:{proposal.head}", "base": proposal.base, "state": "all", "per_page": 100}
        return [self._read(x) for x in await self.call("GET", f"repos/{self.project}/pulls", params=query)]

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
        is_open, commit = pull["state"] == "open", pull["head"]["sha"]
        return PullRequest(pull["number"], pull["html_url"], is_open, commit, pull.get("draft", False))


class _GitLab(_Forge):
    @property
    def path(self) -> str:
        return f"projects/{quote(self.project, safe='')}/merge_requests"

    async def present_name(self) -> str:
        project = await self.call("GET", self.path.removesuffix("/merge_requests"), follow_redirects=True)
        return str(project["path_with_namespace"])

    async def find(self, proposal: Proposal) -> list[PullRequest]:
        query = {"source_branch": proposal.head, "target_branch": proposal.base, "per_page": 100}
        found = await self.call("GET", self.path, params=query)
        # A fork's branch can have the same name.
        return [self._read(x) for x in found if x["source_project_id"] == x["target_project_id"]]

    async def create(self, proposal: Proposal) -> PullRequest:
        fields = {"source_branch": proposal.head, "target_branch": proposal.base}
        fields |= self._text(proposal, self.config.draft, "labels")
        return self._read(await self.call("POST", self.path, json=fields))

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
        is_open = request["state"] in ("opened", "locked")
        return PullRequest(request["iid"], request["web_url"], is_open, request["sha"], request["draft"])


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
    provider, api = locate(address, config)
    token = credentials.token
    if not token:
        raise PublisherError(
            "Denied", "repo.secretRef: a pull request needs a Secret with `token` or `password`"
        )
    title = " ".join(proposal.title.split())[:_TITLE_LIMIT]
    proposal = Proposal(proposal.head, proposal.base, proposal.commit, title, proposal.body[:_BODY_LIMIT])
    try:
        trust = ssl.create_default_context(cafile=credentials.authority)
    except ssl.SSLError:
        raise PublisherError("Denied", "repo.secretRef: `ca.crt` is not a certificate in PEM form") from None
    headers = {"Authorization": f"Bearer {token}", "User-Agent": "clawflow"}
    try:
        async with httpx.AsyncClient(base_url=api, headers=headers, verify=trust, timeout=30) as client:
            kind = _GitHub if provider == "github" else _GitLab
            forge = kind(client, project_of(address, provider, api), config, credentials)
            return await _ensure(forge, proposal)
    except (httpx.LocalProtocolError, UnicodeError):
        # The library's own message would quote the header.
        raise PublisherError("Denied", "repo.secretRef: the token is not one line of ASCII") from None
    except httpx.HTTPError as error:
        detail = str(error) or type(error).__name__
        raise PublisherError("Unreachable", f"repo.pullRequest: cannot reach {api}: {detail}") from None
    except (ValueError, LookupError, TypeError, httpx.InvalidURL):
        raise PublisherError("Denied", f"repo.pullRequest.apiBase: {api} is not {provider}'s API") from None


async def _ensure(forge: _Forge, proposal: Proposal) -> PullRequest:
    try:
        found = await forge.find(proposal)
    except _Moved:
        # Following is not enough: GitLab redirects only a GET, and GitHub's filter names the owner.
        forge.project = await forge.present_name()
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
