"""Tells apart the ways to name a repository: a path, a URL, or scp's `user@host:path`."""

import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

_SCP = re.compile(r"(?:[^@/]+@)?(?P<host>\[[^/\]]+\]|[^:/]+):(?P<path>.*)")


@dataclass(frozen=True)
class Address:
    url: str  # what git is given
    scheme: str  # "file" for a path
    host: str  # with the port, over HTTP
    path: str

    @classmethod
    def parse(cls, url: str) -> Self:
        if "://" in url:
            try:
                parts = urlsplit(url)
            except ValueError:  # git will say what is wrong with it
                return cls(url, "", "", "")
            if parts.scheme == "file":
                return cls(url, "file", "", unquote(parts.path))
            over_http = parts.scheme in ("http", "https")
            host = parts.netloc.rpartition("@")[2] if over_http else parts.hostname or ""
            return cls(url, parts.scheme, host.lower(), parts.path)
        if scp := _SCP.fullmatch(url):
            return cls(url, "ssh", scp["host"].lower(), scp["path"])
        path = str(Path(os.path.expanduser(url)).absolute())  # noqa: PTH111 - Path raises for an unknown user
        return cls(path, "file", "", path)

    def resolve(self, url: str) -> str:
        """A submodule's address in full. One that starts with `./` or `../` is relative to this one."""
        if not url.startswith(("./", "../")):
            return url
        path = self.path.rstrip("/").removesuffix("/.git")
        joined = posixpath.normpath(posixpath.join(path, url))
        return joined if self.scheme == "file" else self._server + joined

    def beside(self, other: "Address") -> Self:
        """The repository `other`, reached as this one is: over SSH or over HTTP."""
        return self.parse(self._server + ("/" if self.path.startswith("/") else "") + other.path.lstrip("/"))

    @property
    def hostname(self) -> str:
        """The host without its port."""
        return re.sub(r":\d+$", "", self.host)

    @property
    def _server(self) -> str:
        """All that comes before the path."""
        return self.url[: self.url.rindex(self.path)] if self.path else self.url

    @property
    def project(self) -> str:
        """The name that a forge knows it by: `acme/shop`."""
        return self.path.strip("/").removesuffix(".git")

    @property
    def place(self) -> tuple[str, str]:
        """Equal for two spellings of one repository."""
        if self.scheme == "file":
            return "", str(Path(self.path).resolve()).removesuffix("/.git")
        return self.hostname, self.project.lower()
