"""Unpacks a Run folder that an earlier version left. record.py makes the archives."""

import json
import tarfile
import uuid
from pathlib import Path

from tests.support.repos import git

ARCHIVES = Path(__file__).parent / "runs"
RECORDED_AT = "/tmp/clawflow-stored-run"


def feedback(word):
    """The arguments for feedback on which each agent adds `word` to its own file."""
    command = f'echo {word}-$AGENT >> "$ROOT/tally"; echo {word} >> $AGENT.txt'
    return ["--decide", "feedback", "--comment", f"Please:\n$ {command}"]


def replace_in_files(folder, replacements):
    """Replaces text in every file and link under `folder`. Git's objects hold no paths, and stay as they are."""
    for path in list(folder.rglob("*")):
        is_link = path.is_symlink()
        if not (is_link or path.is_file()):
            continue
        content = before = bytes(path.readlink()) if is_link else path.read_bytes()
        for old, new in replacements.items():
            content = content.replace(old.encode(), new.encode())
        if content != before and is_link:
            path.unlink()
            path.symlink_to(content.decode())
        elif content != before:
            path.write_bytes(content)


class StoredRun:
    """The Run that was recorded in `state`, moved to where the `flows` fixture keeps its Runs."""

    def __init__(self, flows, state):
        self._flows, self.root = flows, flows.folder
        with tarfile.open(ARCHIVES / f"{state}.tar.xz") as archive:
            archive.extractall(self.root, filter="tar")
        [self.folder] = flows.runs.iterdir()
        # A runner ends every process that has its Run's UID, so each copy needs its own. Branch names
        # hold the first 8 characters.
        uid = self.begun()["run"]["uid"]
        replace_in_files(self.root, {RECORDED_AT: str(self.root), uid: uid[:8] + str(uuid.uuid4())[8:]})
        self.remote = self.root / "remote.git"
        self._tallied_before = len(self._tally())
        (self.root / "mended").touch()

    def begun(self):
        return json.loads((self.folder / "journal.jsonl").read_text().splitlines()[0])

    def resume(self, *args):
        return self._flows.resume(self.folder.name, *args)

    def ran(self):
        """The tasks that have run since it was unpacked, sorted."""
        return sorted(self._tally()[self._tallied_before :])

    def landed(self):
        """The text of each file on `main`."""
        names = git(self.remote, "ls-tree", "-r", "--name-only", "main").split()
        return {name: git(self.remote, "show", f"main:{name}") for name in names}

    def _tally(self):
        return (self.root / "tally").read_text().split()
