"""Packs what a runner lacks of a repository into a bundle."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from clawflow.publisher.exchange import Wanted
from clawflow.publisher.gitcli import Git


async def export(git: Git, bundle: Path, refs: Iterable[str], wanted: Wanted) -> list[str]:
    """Write `bundle`, unless the runner has everything. Returns the commits at which its history ends."""
    own = git.directory / "shallow"
    shallow = sorted({*(own.read_text().split() if own.exists() else []), *wanted.shallow})
    with tempfile.NamedTemporaryFile("w", dir=git.directory) as boundary:
        if wanted.shallow:
            # This copy may have more history than the runner's, and must not assume that the runner has it.
            boundary.writelines(f"{commit}\n" for commit in shallow)
            boundary.flush()
            git = replace(git, env={**git.env, "GIT_SHALLOW_FILE": boundary.name})
        await git.bundle(bundle, refs, wanted.have)
    return shallow
