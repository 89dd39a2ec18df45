"""After a Secret is rotated, its old value stays masked and out of commits, though it is stored nowhere."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clawflow.api.secret_values import SecretValues
from clawflow.fingerprints import Fingerprint
from clawflow.publisher.gitcli import Git
from clawflow.runner.git.leaks import Guard
from tests.git.test_leaks import everything_in
from tests.support.flows import script, secret, shell_agent
from tests.support.repos import Repo, commit_files, write_files

OLD, NEW = "the-old/value+0123456789", "the-new-value-9876543210"
FROM_SECRET = {"envFrom": [{"secretRef": {"name": "s"}}]}
APPROVE_WITH_NEW = ("--secret", "s=K", "--decide", "approve")


def text_in(*paths):
    files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    return "".join(file.read_text(errors="replace") for file in files)


class Mounted:
    """A Secret's volume, updated as the kubelet does it: by swapping a link to a new folder."""

    def __init__(self, root, value):
        self.root, self.folder, self._version = root, root / "secrets" / "s", 0
        self.rotate(value)
        (root / "secrets").symlink_to("..data/secrets")

    def rotate(self, value):
        self._version += 1
        write_files(self.root / f"..{self._version}", {"secrets/s/K": value})
        (self.root / "..next").symlink_to(f"..{self._version}")
        (self.root / "..next").replace(self.root / "..data")

    def read_by_a_new_process(self):
        return SecretValues([self.folder], self.root)


def test_an_old_value_left_in_a_file_is_masked_and_never_committed(flows, repo, tmp_path):
    kept = tmp_path / "kept"
    own_commit = f"cp {kept} own; git add own; git commit -qm Mine"
    steps = [
        script("keep", f'printf %s "$K" > {kept}'),
        {"type": "approval"},
        {"id": "tell", "type": "llm", "prompt": f"echo is $(cat {kept})"},
        script("show", f"cat {kept}; echo; base64 {kept}; echo $K"),
        {"id": "copy", "type": "agent", "prompt": f"cp {kept} copy", "checkAttempts": 1},
        script("own", own_commit, commit="Keep"),
        script("fine", "touch fine", commit="Fine"),
    ]
    spec = {"repo": {"url": repo.url, "merge": "auto"}, "agents": [shell_agent("a")], "steps": steps}
    waiting = flows.run(
        spec | FROM_SECRET | {"defaults": {"onError": "continue"}}, extra=[secret("s", K=OLD)]
    )
    assert OLD[:-2] not in text_in(waiting.folder)

    run = flows.resume(waiting.name, *APPROVE_WITH_NEW, env={"K": NEW}).succeeded()

    assert (run.output("tell")["text"], run.output("show")) == ("is ***", "***\n***\n***")
    assert "is ***" in run.log("tell")
    assert OLD not in json.dumps(run.run) + text_in(run.folder / "logs", run.folder / "audit.jsonl")
    for task in ("copy", "own"):
        assert run.condition(task)["reason"] == "SecretInCommit"
        assert "holds an earlier value of key 'K' of Secret 's'" in run.condition(task)["message"]
    assert repo.files() == ["README.md", "fine"]
    assert OLD.encode() not in everything_in(repo)


def test_the_diff_for_review_masks_an_old_value_that_the_run_takes_out_of_the_repository(flows, repo):
    repo.commit({"config": f"key = {OLD}\n"})
    steps = [{"type": "approval"}, script("clean", "echo 'key = $K' > config", commit="Clean")]
    waiting = flows.run({"repo": {"url": repo.url}, "steps": steps} | FROM_SECRET, extra=[secret("s", K=OLD)])
    run = flows.resume(waiting.name, *APPROVE_WITH_NEW, env={"K": NEW})
    assert "-key = ***\n+key = $K\n" in (run.folder / "result.diff").read_text()


async def test_a_live_runner_hides_both_values_of_a_secret_that_the_kubelet_updates(tmp_path):
    mounted = Mounted(tmp_path / "mounts", OLD)
    secrets = mounted.read_by_a_new_process()
    mask, guard = secrets.masker(), Guard(secrets)
    assert mask(f"{OLD} {NEW}") == f"*** {NEW}"

    mounted.rotate(NEW)

    checkout = Repo(tmp_path / "checkout", bare=False)
    for value in (OLD, NEW):
        start, tip = checkout.head(), commit_files(checkout.path, {"file": value})
        assert await guard.in_commits(Git(checkout.path / ".git"), tip, start) == "key 'K' of Secret 's'"
    assert mask(f"{OLD} {NEW}") == "*** ***"
    mounted.rotate("a-third-value-0000000000")
    assert mounted.read_by_a_new_process().masker()(f"{OLD} {NEW}") == "*** ***"


@pytest.mark.parametrize(
    ("old", "printed"),
    [
        ('quote"d-value-0123', 'quote\\"d-value-0123'),
        (OLD, "the-old%2Fvalue%2B0123456789"),
        (OLD, base64.b64encode(OLD.encode()).decode()),
        (f"-----BEGIN-----\n{OLD}\n-----END-----\n", OLD),
        ('{"user":"bot","pin":1}', {"user": "bot", "pin": 1}),
        ("4111111111111111", 4111111111111111),
    ],
)
def test_an_old_value_is_masked_in_every_form_in_which_a_current_one_is(tmp_path, old, printed):
    mounted = Mounted(tmp_path, old)
    assert mounted.read_by_a_new_process().masker().data([printed, "other"]) == ["***", "other"]
    mounted.rotate(NEW)
    assert mounted.read_by_a_new_process().masker().data([printed, "other"]) == ["***", "other"]


def test_the_history_has_no_guessable_value_and_grows_only_with_a_rotation(tmp_path):
    mounted, history = Mounted(tmp_path, "hunter2"), tmp_path / "fingerprints.json"
    mounted.read_by_a_new_process()
    assert not history.exists()
    mounted.rotate(OLD)
    mounted.read_by_a_new_process()
    recorded = history.read_text()
    assert list(mounted.read_by_a_new_process()) == [OLD]
    assert history.read_text() == recorded


@given(st.text(), st.text(min_size=12), st.text())
def test_a_fingerprint_finds_its_value_wherever_it_stands(before, value, after):
    fingerprint = Fingerprint.parse(str(Fingerprint.of(value)))
    assert fingerprint.find(before + value + after) == value
    assert fingerprint.find(value[1:]) is None
