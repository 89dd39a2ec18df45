"""Hands a Secret to git and to a forge without putting it in an argv, a URL or a message.

The files are read at each use, so a rotated token takes effect in a Run that is under way.
"""

import contextlib
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from clawflow.publisher.address import Address
from clawflow.publisher.exchange import PublisherError
from clawflow.publisher.gitcli import Git
from clawflow.showing import masked

# Kubernetes', Flux's and Argo CD's names for the same thing.
_SSH_KEYS = ("ssh-privatekey", "identity", "sshPrivateKey")
_NETWORK = ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "git_ssl_cainfo", "ssl_cert_file")
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$CLAWFLOW_GIT_USER" "$CLAWFLOW_GIT_PASSWORD"; }; f'


@dataclass(frozen=True)
class Credentials:
    folder: Path | None
    field: str  # where the Flow names the remote, for messages
    withheld: bool = False  # the remote is on another host than the one that the Flow names

    @property
    def token(self) -> str | None:
        """For a forge's API."""
        return self._read("token", "password")

    @property
    def authority(self) -> Path | None:
        return self.folder / "ca.crt" if self.folder and self._read("ca.crt") else None

    @property
    def advice(self) -> str:
        """What to do about a remote that asks for a password."""
        if self.withheld:
            return f"the credential of {self.field}.secretRef is sent only to the host of {self.field}.url"
        return f"set {self.field}.secretRef"

    def hide(self, text: str) -> str:
        return masked(text, (self._read("token"), self._read("password")))

    @contextlib.contextmanager
    def applied(self, git: Git, address: Address) -> Iterator[Git]:
        """`git`, able to sign in to `address` and nowhere else."""
        env = {name: value for name, value in os.environ.items() if name.lower() in _NETWORK}
        # A transfer that stalls is given up, and tried again by whoever asked for it.
        settings = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
        with contextlib.ExitStack() as stack:
            if self.authority:  # also over SSH, since LFS content comes over HTTPS
                env["GIT_SSL_CAINFO"] = str(self.authority)
            if address.scheme == "ssh":
                env["GIT_SSH_COMMAND"] = shlex.join(stack.enter_context(self._ssh()))
                env["GIT_SSH_VARIANT"] = "ssh"
            elif self.folder and address.scheme in ("http", "https"):
                if password := self._read("password", "token"):
                    user = env["CLAWFLOW_GIT_USER"] = self._read("username") or "x-access-token"
                    if re.search(r"[\r\n\0]", user + password):  # git would quote the second line
                        raise PublisherError(
                            "Denied", f"{self.field}.secretRef: the token is not one line of ASCII"
                        )
                    env["CLAWFLOW_GIT_PASSWORD"] = password
                    settings[f"credential.{address.scheme}://{address.host}.helper"] = _HELPER
                elif not self.authority:
                    raise self._lacks("`token`, or `username` and `password`")
            yield replace(git, env={**git.env, **env}, settings={**git.settings, **settings})

    @contextlib.contextmanager
    def _ssh(self) -> Iterator[list[str]]:
        key, hosts = self._read(*_SSH_KEYS), self._read("known_hosts")
        if not key or not hosts:
            raise self._lacks("`ssh-privatekey` and `known_hosts`")
        # ssh refuses a key that others can read, as a mounted Secret is, or that lacks its last newline.
        with tempfile.TemporaryDirectory() as folder:
            for name, text in (("key", key), ("known_hosts", hosts)):
                Path(folder, name).touch(0o600)
                Path(folder, name).write_text(text + "\n")
            options = {
                "IdentityFile": f'"{folder}/key"',
                "UserKnownHostsFile": f'"{folder}/known_hosts"',
                "GlobalKnownHostsFile": os.devnull,
                "StrictHostKeyChecking": "yes",
                "IdentitiesOnly": "yes",
                "BatchMode": "yes",
                "ServerAliveInterval": "30",
                "LogLevel": "ERROR",
            }
            yield ["ssh", "-F", os.devnull, *(f"-o{name}={value}" for name, value in options.items())]

    def _lacks(self, keys: str) -> PublisherError:
        if self.folder is None:
            problem = "name a Secret"
        elif self.folder.is_dir():
            problem = f"the Secret {self.folder.name} lacks a key; make it one"
        else:
            problem = f"there is no Secret {self.folder.name}; create it"
        return PublisherError("Denied", f"{self.field}.secretRef: {problem} with {keys}")

    def _read(self, *keys: str) -> str | None:
        files = (self.folder / key for key in keys if self.folder)
        return next((file.read_text(errors="replace").strip() for file in files if file.is_file()), None)
