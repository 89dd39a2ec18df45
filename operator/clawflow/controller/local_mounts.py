"""Writes a local runner's Secrets and ConfigMaps as files, as the kubelet does for a pod."""

import asyncio
import base64
import contextlib
from collections.abc import Collection
from pathlib import Path

from clawflow.api.env import Mount
from clawflow.api.flow import FlowSpec
from clawflow.controller.kube import UNAVAILABLE, Kube
from clawflow.publisher.config import secret_names
from clawflow.replacing import replacing

REFRESH_SECONDS = 2.0


class LocalMounts:
    def __init__(self, kube: Kube, namespace: str, root: Path) -> None:
        self._kube = kube
        self._namespace = namespace
        self._root = root

    async def write(self, flow: FlowSpec) -> str | None:
        """Returns what is missing, if anything is."""
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for mount in [*flow.mounts(), *(Mount("secrets", name, None, False) for name in secret_names(flow))]:
            label = f"{'Secret' if mount.kind == 'secrets' else 'ConfigMap'} {mount.name!r}"
            files = await self._read(mount.kind, mount.name)
            if files is None:
                if mount.optional:
                    continue
                return label
            if mount.key and mount.key not in files and not mount.optional:
                return f"key {mount.key!r} of {label}"
            wanted = {key: content for key, content in files.items() if mount.key in (None, key)}
            _write_files(self._root / mount.kind / mount.name, wanted)
        return None

    async def keep_fresh(self, secrets: Collection[str]) -> None:
        """Follow these Secrets until cancelled. One that is deleted keeps its last value, as in a pod."""
        while True:
            for name in secrets:
                with contextlib.suppress(OSError, *UNAVAILABLE):
                    if (files := await self._read("secrets", name)) is not None:
                        _write_files(folder := self._root / "secrets" / name, files)
                        for file in folder.iterdir():
                            if file.name not in files:
                                file.unlink()
            await asyncio.sleep(REFRESH_SECONDS)

    async def _read(self, kind: str, name: str) -> dict[str, bytes] | None:
        source = await self._kube.get(kind, self._namespace, name)
        if source is None:
            return None
        data: dict[str, str] = source.get("data", {})
        return {key: base64.b64decode(it) if kind == "secrets" else it.encode() for key, it in data.items()}


def _write_files(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for key, content in files.items():
        path = folder / key
        if not path.exists() or path.read_bytes() != content:
            with replacing(path) as file:
                Path(file.name).chmod(0o600)
                file.write(content)
