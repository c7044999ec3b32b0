"""A stateful GitHub on loopback, over real bare repositories.

Each REST request and reply is checked against GitHub's OpenAPI description, which does not cover GraphQL.
"""

import itertools
import json
import re
import subprocess
import threading
import traceback
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.github_openapi import OPERATIONS, check, filled, named

TOKEN = "dummy-github-token"
OWNER = "maintainer"
_PREFIX = "/api/v3"


class Refusal(Exception):
    def __init__(self, status, message, detail=None, headers=None):
        self.status, self.headers = status, headers or {}
        errors = {"errors": [{"code": "custom", "message": detail}]} if detail else {}
        self.reply = {"message": message, "documentation_url": "x", **errors}
        check(named("validation-error" if status == 422 else "basic-error"), self.reply)


@dataclass
class Pull:
    repository: str
    number: int
    title: str
    body: str
    base: str
    head: str
    draft: bool
    state: str = "open"
    conversation: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    inline: list = field(default_factory=list)
    resolved: set = field(default_factory=set)


def _user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class GitHub:
    def __init__(self):
        self.folders, self.parents, self.pulls, self.asked, self.faults = {}, {}, [], [], []
        self.permissions = {OWNER: "admin", "colleague": "write", "stranger": "read"}
        self.has_drafts = True
        self._ids = defaultdict(lambda: itertools.count(1))
        self._mishaps = defaultdict(list)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{_PREFIX}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    # What people do on GitHub. Each acts on the latest pull request.

    def comment(self, body, by=OWNER):
        return self._add(self.pulls[-1].conversation, "conversation", body, by)

    def review(self, body="", state="COMMENTED", by=OWNER):
        return self._add(self.pulls[-1].reviews, "review", body, by, state=state)

    def comment_inline(self, body, by=OWNER, path="a.py", line=1, **fields):
        fields = {"path": path, "line": line, "pull_request_review_id": None, "diff_hunk": "", **fields}
        return self._add(self.pulls[-1].inline, "inline", body, by, **fields)

    def _add(self, posts, kind, body, by, **fields):
        posts.append({"id": next(self._ids[kind]), "body": body, "user": _user(by), **fields})
        return posts[-1]

    def will_fail(self, operation, status, *, times=1, after_acting=False, message="Trouble", headers=None):
        """With a `status` of None, the connection is dropped."""
        refusal = Refusal(status, message, headers=headers)
        self._mishaps[operation] += [(refusal, after_acting)] * times

    # The API.

    def answer(self, method, url, authorization, sent):
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        name, places = ("graphql", {}) if path == "/api/graphql" else _route(method, path)
        self.asked.append(name)
        if authorization != f"token {TOKEN}":
            raise Refusal(401, "Bad credentials")
        refusal, after_acting = self._mishaps[name].pop(0) if self._mishaps[name] else (None, True)
        reply = self._act(name, places, query, sent) if after_acting else None
        if refusal:
            raise refusal
        if name == "graphql":
            return 200, {}, reply
        operation, headers = OPERATIONS[name], {}
        if isinstance(reply, list):
            size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            if len(reply) > size * page:
                further = f"{self.url}{path.removeprefix(_PREFIX)}?{urlencode(query | {'page': page + 1})}"
                headers["Link"] = f'<{further}>; rel="next"'
            reply = reply[size * (page - 1) : size * page]
        reply = filled(operation["reply"], reply)
        check(operation["reply"], reply)
        return operation["status"], headers, reply

    def _act(self, name, places, query, sent):
        if name == "graphql":
            return self._threads(**sent["variables"])
        repository = f"{places['owner']}/{places['repo']}"
        if repository not in self.folders:
            raise Refusal(404, "Not Found")
        if schema := OPERATIONS[name].get("request"):
            check(schema, sent)
            assert sent.keys() <= schema["properties"].keys() and len(sent.get("body", "")) <= 65536
        number = places.get("pull_number") or places.get("issue_number")
        pull = self.pulls[int(number) - 1] if number else None
        match name:
            case "repos/get":
                parent = self.parents.get(repository)
                return {"full_name": repository} | ({"parent": {"full_name": parent}} if parent else {})
            case "repos/get-collaborator-permission-level":
                if places["username"] not in self.permissions:
                    raise Refusal(404, "Not Found")
                return {"permission": self.permissions[places["username"]]}
            case "pulls/list":
                head = query["head"].removeprefix(f"{places['owner']}:")
                found = [each for each in self.pulls if (each.repository, each.head) == (repository, head)]
                return [self._json(each) for each in found if query.get("state") in ("all", each.state)]
            case "pulls/create":
                return self._json(self._create(Pull(repository, len(self.pulls) + 1, **sent)))
            case "pulls/update":
                if sent.get("state") == "open" and not self._has_branches(pull):
                    raise Refusal(422, "Validation Failed", "state cannot be changed. A branch was deleted.")
                vars(pull).update(sent)
                return self._json(pull)
            case "issues/create-comment":
                return self._add(pull.conversation, "conversation", sent["body"], OWNER)
        lists = {"issues/list-comments": pull.conversation, "pulls/list-reviews": pull.reviews}
        return lists.get(name, pull.inline)

    def _create(self, pull):
        open_heads = [(each.repository, each.head) for each in self.pulls if each.state == "open"]
        problems = {
            "The base or the head is no branch of this repository": not self._has_branches(pull),
            "A pull request already exists": (pull.repository, pull.head) in open_heads,
            "No commits between": not self._git(pull, "rev-list", f"{pull.base}..{pull.head}"),
            "Draft pull requests are not supported in this repository.": pull.draft and not self.has_drafts,
        }
        if problem := next((problem for problem, found in problems.items() if found), None):
            raise Refusal(422, "Validation Failed", problem)
        self.pulls.append(pull)
        return pull

    def _threads(self, owner, name, number, after):
        pull, start = self.pulls[number - 1], int(after or 0)
        assert pull.repository == f"{owner}/{name}"
        firsts = [each["id"] for each in pull.inline if "in_reply_to_id" not in each]
        nodes = [
            {"isResolved": first in pull.resolved, "comments": {"nodes": [{"fullDatabaseId": str(first)}]}}
            for first in firsts[start : start + 100]
        ]
        more = {"hasNextPage": start + 100 < len(firsts), "endCursor": str(start + 100)}
        return {
            "data": {"repository": {"pullRequest": {"reviewThreads": {"pageInfo": more, "nodes": nodes}}}}
        }

    def _json(self, pull):
        ends = {
            end: {"ref": vars(pull)[end], "repo": {"full_name": pull.repository}} for end in ("base", "head")
        }
        url = f"{self.url.removesuffix(_PREFIX)}/{pull.repository}/pull/{pull.number}"
        shown = ("number", "title", "body", "draft", "state")
        return {"html_url": url, **ends, **{name: vars(pull)[name] for name in shown}}

    def _has_branches(self, pull):
        names = (f"refs/heads/{pull.base}", f"refs/heads/{pull.head}")
        return len(self._git(pull, "for-each-ref", *names).splitlines()) == 2

    def _git(self, pull, *arguments):
        return subprocess.run(
            ["git", *arguments], cwd=self.folders[pull.repository], capture_output=True
        ).stdout


def _route(method, path):
    for name, operation in OPERATIONS.items():
        pattern = _PREFIX + re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", operation["path"])
        if method == operation["method"] and (found := re.fullmatch(pattern, path)):
            return name, found.groupdict()
    raise AssertionError(f"GitHub's description has no {method} {path}")


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        github = self.server.github
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        try:
            status, headers, reply = github.answer(
                self.command, self.path, self.headers["Authorization"], sent
            )
        except Refusal as refusal:
            status, headers, reply = refusal.status, refusal.headers, refusal.reply
        except Exception:
            github.faults.append(traceback.format_exc())
            status, headers, reply = 418, {}, {}
        if status is None:
            return
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = handle_any

    def log_message(self, *_):
        pass
