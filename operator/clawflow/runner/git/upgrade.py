"""Converts the worktrees in a Run's folder from journal format 1, in which they were linked to one repository.

Their files stay where they are. Each gets a repository and records of its own, and its old record is removed
last, so a conversion that a crash interrupts is done again.
"""

import base64
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from clawflow.publisher.gitcli import Git
from clawflow.replacing import write_whole
from clawflow.runner.git import files
from clawflow.runner.git.setup import SetupRecord
from clawflow.runner.git.worktree import Claim, Worktree


async def convert_worktrees(records: Path, git: Git, worktree: Callable[[str, Path], Worktree]) -> None:
    for record in [*records.glob("*.place"), *records.glob("agents/*.place")]:
        branch, _, path, directory = record.read_text().split("\0")
        if not record.with_suffix(".shelved").exists():
            is_set_up = record.with_suffix(".set-up").exists()
            await _convert(worktree(branch, Path(path)), git, Path(directory), is_set_up)
        record.unlink()


def convert_folder(records: Path, branch: str, directory: Path) -> None:
    """For a Run with no repository, whose only record was that `setup` had run."""
    if (marker := records / f"{branch}.set-up").exists():
        directory.mkdir(parents=True, exist_ok=True)
        marker.rename(directory / "set-up")


async def _convert(worktree: Worktree, git: Git, old: Path, is_set_up: bool) -> None:
    folder, saved, claim = worktree.folder, _read(old / "clawflow.json"), _read(old / "clawflow-task.json")
    head = folder.contents.head = await git("rev-parse", saved["branch"])
    ignored = old / "clawflow-ignored"
    edited = {
        os.fsdecode(base64.urlsafe_b64decode(name)): (0, it) for name, it in saved["as_setup_left"].items()
    }
    folder.contents.setup = SetupRecord(
        commit=head if is_set_up else None,
        edits=saved["setup_edits"],
        edited_paths=list(edited),
        edited=edited,
        ignored=os.fsdecode(ignored.read_bytes()).split("\n") if ignored.exists() else [],
    )
    write_whole(folder.checkout.excludes, "\n".join(folder.contents.setup.ignored))
    await folder.checkout.reset_index(head)
    folder.reset_repository()
    if (old / "MERGE_HEAD").exists():  # its files are thrown away, and the merge is laid out afresh
        claim = {"committed": True, "keep": False}
    if claim and not claim["committed"]:
        worktree.tenancy.claim = Claim(claim["task"], claim["start"], claim["keep"])
        # In the scripts' checkout, the claim knows which files were there before its script.
        found = claim["found"] or {}
        left = [
            it
            for it in await folder.checkout.changes()
            if found.get(it.path) == files.stamp(folder.path / it.path)
        ]
        await folder.contents.leftovers.note(folder.checkout, head, left, [])
    elif not claim or claim["keep"]:
        await folder.note_leftovers([])
    folder.save()
    worktree.save()


def _read(file: Path) -> dict[str, Any]:
    return json.loads(file.read_text() or "{}") if file.exists() else {}
