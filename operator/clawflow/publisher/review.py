"""Writes the diff that people review. It is the publisher's work, since an agent could falsify the runner's."""

import asyncio
from pathlib import Path

from clawflow.api.secret_values import SecretValues
from clawflow.masking import Masker
from clawflow.publisher.merging import empty_root
from clawflow.publisher.mirror import Mirror
from clawflow.replacing import replacing


async def write_diff(mirror: Mirror, commit: str, file: Path, secrets: SecretValues) -> None:
    """What `commit` would add to the target as it is now. No base that a runner names could be trusted."""
    git, target = mirror.git, await mirror.tip(mirror.branch)
    base = target and (await git.attempt("merge-base", target, commit)).out.strip()
    raw = git.directory / "unmasked.diff"
    await git("diff", f"--output={raw}", base or await empty_root(git), commit)
    # A reviewer may have no right to the Run's Secrets.
    mask = secrets.masker()
    await asyncio.to_thread(_move_masked, raw, file, commit, mask)


def _move_masked(source: Path, target: Path, commit: str, mask: Masker) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as raw, replacing(target, durable=True) as masked:
        masked.write(f"commit {commit}\n".encode())
        while lines := raw.readlines(1 << 20):
            text = b"".join(lines).decode(errors="surrogateescape")
            masked.write(mask(text).encode(errors="surrogateescape"))
    source.unlink()
