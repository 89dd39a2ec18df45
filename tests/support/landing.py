"""Whole Runs on a repository, with agents that do as their prompts say."""

import pytest

from tests.support.flows import shell_agent

# Runs each line of its prompt that starts with "DO ".
OBEY = 'grep -a "^DO " | cut -c4- | sh; echo done'


def do(id_, agent, source, *after, **fields):
    prompt = f"DO {source}"
    return {"id": id_, "type": "agent", "agent": agent, "prompt": prompt, "dependsOn": list(after), **fields}


def loop(items, *tasks, **fields):
    return {"id": "each", "type": "loop", "foreach": items, "do": list(tasks), **fields}


class Landing:
    def __init__(self, flows, repo, folder):
        self.flows, self.repo, self.folder = flows, repo, folder

    def agent(self, name, **answers):
        """It keeps its prompts. Each keyword is a word of a prompt, and the source to run for such a prompt."""
        cases = "".join(f"*{word}*) {source};; " for word, source in answers.items())
        keep = f'prompt=$(cat); printf "%s\\0" "$prompt" >> {self.folder}/{name}.prompts'
        return shell_agent(
            name, f'{keep}; case $prompt in {cases} *) echo "$prompt" | {OBEY};; esac; echo done'
        )

    def prompts(self, name):
        file = self.folder / f"{name}.prompts"
        return file.read_text().split("\0")[:-1] if file.exists() else []

    def counting(self, name, source="true"):
        """Source that counts how often it runs."""
        return f"echo >> {self.folder}/{name}.count; {source}"

    def count(self, name):
        file = self.folder / f"{name}.count"
        return len(file.read_text()) if file.exists() else 0

    def spec(self, agents="a", repo=None, **spec):
        team = [self.agent(it) if isinstance(it, str) else it for it in agents]
        return {"repo": {"url": self.repo.url, "merge": "auto", **(repo or {})}, "agents": team, **spec}

    def run(self, agents="a", repo=None, extra=(), **spec):
        self._file = self.flows.write(self.spec(agents, repo, **spec), extra=extra)
        self.last = self.flows.launch(self._file).wait()
        return self.last

    def decide(self, action, *more):
        self.last = self.flows.resume(self.last.name, self._file, "--decide", action, *more)
        return self.last

    def feedback(self, source):
        return self.decide("feedback", "--comment", f"DO {source}")

    def landed(self, ref=None):
        return set(self.repo.files(ref)) - {"README.md"}


@pytest.fixture
def landing(flows, repo, tmp_path):
    return Landing(flows, repo, tmp_path)
