"""A scripted GitHub and GitLab on loopback: real Git over HTTP, and the pull request calls of both APIs."""

import json
import re
import threading
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.support.repos import GitServer, _GitHandler, git


class _ForgeHandler(_GitHandler):
    def do_PATCH(self):
        self.serve()

    def do_PUT(self):
        self.serve()

    def serve(self):
        if not self.path.startswith("/api/"):
            return super().serve()
        forge, url = self.server, urlsplit(self.path)
        fields = json.loads(self.read_body() or "{}") | dict(parse_qsl(url.query))
        if self.headers["Authorization"] != f"Bearer {forge.password}":
            return self.reply(401, {"message": "Bad credentials"})
        with forge.lock:
            forge.calls.append((self.command, url.path))
            reply = forge.mishaps.pop() if forge.mishaps else forge.route(self.command, url.path, fields)
        forge.after_call(len(forge.calls))
        return self.reply(*reply)

    def reply(self, status, answer, headers=()):
        self.answer(
            status, {"Content-Type": "application/json", **dict(headers)}, json.dumps(answer).encode()
        )


class Forge(GitServer):
    """`pulls` holds each pull request as a dict, `calls` each API call.

    `after_call(n)` runs when the nth call has taken effect but is not yet answered. `mishaps` holds
    (status, body[, headers]) to answer with in place of the next calls. Lists come in pages of `page_size`
    at most. With `filters` off they ignore the branches that were asked for, as Gitea's do. GitLab denies
    that the source branch exists to the next `lag` calls that would open a merge request.
    """

    handler = _ForgeHandler

    def __init__(self, root, **options):
        super().__init__(root, **options)
        self.pulls, self.calls, self.lock = [], [], threading.Lock()
        self.after_call = lambda number: None
        self.mishaps = []
        self.page_size, self.filters, self.lag = 100, True, 0
        self.moved = {}  # one repository's old name, and its new one

    def handle_error(self, request, client_address):
        pass  # tests kill callers in mid-call

    def route(self, method, path, fields):
        named = re.fullmatch(r"(/api/v3/repos/([^/]+/[^/]+)|/api/v4/projects/([^/]+))(.*)", path)
        if named and (named[2] or unquote(named[3])) in self.moved:
            if method != "GET" and named[3]:
                return 405, {"message": "Non GET methods are not allowed for moved projects"}
            by_id = "/api/v3/repositories/1" if named[2] else "/api/v4/projects/1"
            return 301 if method == "GET" else 307, {}, {"Location": self.url + by_id + named[4]}
        if path in ("/api/v3/repositories/1", "/api/v4/projects/1"):
            return 200, {
                "full_name" if "v3" in path else "path_with_namespace": next(iter(self.moved.values()))
            }
        if found := re.fullmatch(r"/api/v3/repos/([^/]+/[^/]+)/(pulls|issues)(?:/(\d+))?(/labels)?", path):
            return self._github(method, *found.groups(), fields)
        if found := re.fullmatch(r"/api/v4/projects/([^/]+)/merge_requests(?:/(\d+))?", path):
            return self._gitlab(method, unquote(found[1]), found[2], fields)
        return 404, {"message": "Not Found"}

    def _github(self, method, project, kind, number, labels, fields):
        def shown(pull):
            state = "open" if pull["open"] else "closed"
            source = {None: {"id": 1}, "kept": {"id": 2}, "deleted": None}[pull["fork"]]
            head = {"sha": self._commit(pull), "ref": pull["head"], "repo": source}
            sides = {"head": head, "base": {"ref": pull["base"], "repo": {"id": 1}}}
            return {"number": pull["number"], "html_url": pull["url"], "state": state, **sides}

        if (method, kind, number) == ("GET", "pulls", None):
            # GitHub ignores a `head` that names no owner.
            owner, _, head = fields.get("head", "").partition(":")
            pulls = self._listed(project, head, fields.get("base"))
            if head and self.filters:
                pulls = [p for p in pulls if project.startswith(f"{owner}/") and not p["fork"]]
            return self._page([shown(p) for p in pulls if p["open"] or fields.get("state") == "all"], fields)
        if (method, kind, number) == ("POST", "pulls", None):
            if missing := [side for side in ("head", "base") if not self._tip(project, fields[side])]:
                errors = [{"resource": "PullRequest", "field": side, "code": "invalid"} for side in missing]
                return 422, {"message": "Validation Failed", "errors": errors}
            pull = self.open(project, fields["head"], fields["base"])
            if pull is None:
                return 422, {"message": "Validation Failed", "errors": [{"message": "A pull request exists"}]}
            pull.update(title=fields["title"], body=fields["body"], draft=fields["draft"])
            return 201, shown(pull)
        pull = self.pulls[int(number) - 1]
        if (method, kind, labels) == ("PATCH", "pulls", None):
            pull.update(title=fields["title"], body=fields["body"])
            return 200, shown(pull)
        if (method, kind, labels) == ("POST", "issues", "/labels"):
            pull["labels"] = sorted({*pull["labels"], *fields["labels"]})
            return 200, [{"name": name} for name in pull["labels"]]
        return 404, {"message": "Not Found"}

    def _gitlab(self, method, project, number, fields):
        def shown(pull):
            state = "opened" if pull["open"] else "closed"
            rest = {"sha": self._commit(pull), "draft": pull["draft"], "state": state}
            source = {None: 1, "kept": 2, "deleted": None}[pull["fork"]]
            projects = {"source_project_id": source, "target_project_id": 1}
            branches = {"source_branch": pull["head"], "target_branch": pull["base"]}
            return {"iid": pull["number"], "web_url": pull["url"], **rest, **projects, **branches}

        if (method, number) == ("GET", None):
            pulls = self._listed(project, fields.get("source_branch"), fields.get("target_branch"))
            return self._page(
                [shown(p) for p in pulls if p["open"] or fields.get("state") != "opened"], fields
            )
        if (method, number) == ("POST", None):
            if self.lag or not self._tip(project, fields["source_branch"]):
                self.lag = max(self.lag - 1, 0)
                return 400, {"message": {"source_branch": ["does not exist"]}}
            pull = self.open(project, fields["source_branch"], fields["target_branch"])
            if pull is None:
                return 409, {"message": ["Another open merge request already exists for this source branch"]}
        elif method == "PUT":
            pull = self.pulls[int(number) - 1]
        else:
            return 404, {"message": "404 Not Found"}
        title = fields["title"]
        pull.update(title=title.removeprefix("Draft: "), draft=title.startswith("Draft:"))
        pull["body"] = fields["description"]
        added = fields.get("labels" if method == "POST" else "add_labels", "")
        pull["labels"] = sorted({*pull["labels"], *filter(None, added.split(","))})
        return 201 if method == "POST" else 200, shown(pull)

    def _listed(self, project, head, base):
        wanted = {"project": project} | ({"head": head, "base": base} if self.filters else {})
        return [p for p in reversed(self.pulls) if all(p[key] == it for key, it in wanted.items() if it)]

    def _page(self, items, fields):
        size, page = min(int(fields.get("per_page", 20)), self.page_size), int(fields.get("page", 1))
        more = {"Link": f'<{self.url}/next?page={page + 1}>; rel="next"'} if len(items) > size * page else {}
        return 200, items[size * (page - 1) : size * page], more

    def open(self, project, head, base, fork=None):
        """None if it is open already. With `fork`, "kept" or "deleted", the head is a branch of a fork."""
        pull = {"project": project, "head": head, "base": base, "fork": fork, "open": True}
        if any(pull.items() <= other.items() for other in self.pulls):
            return None
        number = len(self.pulls) + 1
        pull |= {"number": number, "url": f"{self.url}/{project}/pull/{number}", "commit": "0" * 40}
        pull |= {"title": "A person's", "body": "", "draft": False, "labels": []}
        self._commit(pull)
        self.pulls.append(pull)
        return pull

    def _tip(self, project, branch):
        return git(
            self.root / f"{project}.git", "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}"
        )

    def _commit(self, pull):
        """An open pull request follows its branch, and is closed when that is deleted."""
        if pull["open"] and not pull["fork"]:
            tip = self._tip(pull["project"], pull["head"])
            pull.update({"commit": tip} if tip else {"open": False})
        return pull["commit"]


@pytest.fixture
def forge(tmp_path):
    """Serves `repo` at `forge.url_of(repo)` to the token `forge.password`; set `pullRequest.forge`."""
    with Forge(tmp_path / "remotes", username="x-access-token") as server:
        yield server
