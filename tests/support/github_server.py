"""A stateful GitHub on loopback, over real bare repositories.

Each request and reply is checked against GitHub's OpenAPI description, or against its GraphQL schema.
"""

import base64
import hashlib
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

from tests.support.github_ci import CI
from tests.support.github_openapi import OPERATIONS, check, filled, graphql_reply, named

TOKEN = "dummy-github-token"
OWNER = "maintainer"
_PREFIX = "/api/v3"
_PAGED_KEYS = {"check_runs", "statuses", "workflow_runs", "jobs"}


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
    head_repo: str = ""
    state: str = "open"
    merged_at: str | None = None
    base_sha: str = ""
    mergeable: bool | None = None
    mergeable_state: str = "unknown"
    requested_reviewers: list = field(default_factory=list)
    conversation: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    inline: list = field(default_factory=list)
    resolved: set = field(default_factory=set)


@dataclass
class Issue:
    title: str
    body: str | None
    conversation: list = field(default_factory=list)


def _user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class GitHub:
    def __init__(self):
        self.folders, self.parents, self.pulls, self.asked, self.faults = {}, {}, [], [], []
        self.permissions = {OWNER: "admin", "colleague": "write", "stranger": "read"}
        self.has_drafts, self.issues, self.login = True, {}, OWNER
        self.private = set()
        self.forbidden, self.counted = set(), 0
        """The operations that the token may not call, and how many requests have used up quota."""
        self._ids = defaultdict(lambda: itertools.count(1))
        self._mishaps = defaultdict(list)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{_PREFIX}"
        self.ci = CI(self.url)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.ci.stop()
        self._server.shutdown()
        self._server.server_close()

    # What people do on GitHub. Each acts on the latest pull request.

    def open_issue(self, title, body, *comments):
        """Each comment is a login and a text. Returns a number that no pull request will have."""
        issue = self.issues[number := 100 + len(self.issues)] = Issue(title, body)
        for login, text in comments:
            self._add(issue.conversation, "conversation", text, login)
        return number

    def open_pull(self, repository, head, title="A change", body=""):
        return self._create(Pull(repository, len(self.pulls) + 1, title, body, "main", head, draft=False))

    def merge(self):
        pull = self.pulls[-1]
        pull.base_sha = self._git(pull, "rev-parse", pull.base).decode().strip()
        self._git(pull, "update-ref", f"refs/heads/{pull.base}", f"refs/pull/{pull.number}/head")
        pull.state, pull.merged_at = "closed", "2026-01-01T00:00:00Z"

    def comment(self, body, by=OWNER):
        return self._add(self.pulls[-1].conversation, "conversation", body, by)

    def review(self, body="", state="COMMENTED", by=OWNER, pull=None):
        pull = pull or self.pulls[-1]
        url = f"{self._json(pull)['html_url']}#pullrequestreview-{len(pull.reviews) + 1}"
        return self._add(pull.reviews, "review", body, by, state=state, html_url=url)

    def comment_inline(self, body, by=OWNER, path="a.py", line=1, pull=None, **fields):
        fields = {"path": path, "line": line, "pull_request_review_id": None, "diff_hunk": "", **fields}
        return self._add((pull or self.pulls[-1]).inline, "inline", body, by, **fields)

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
        if name in self.forbidden:
            raise Refusal(403, "Resource not accessible by personal access token")
        refusal, after_acting = self._mishaps[name].pop(0) if self._mishaps[name] else (None, True)
        reply = self._act(name, places, query, sent) if after_acting else None
        if refusal:
            raise refusal
        if name == "graphql":
            return 200, {}, reply
        operation, headers = OPERATIONS[name], {}
        if "reply" not in operation:
            return operation["status"], {"Location": reply}, None
        key = next(iter(_PAGED_KEYS.intersection(reply)), None) if isinstance(reply, dict) else None
        items = reply[key] if key else reply
        if isinstance(items, list):
            size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            if len(items) > size * page:
                further = f"{self.url}{path.removeprefix(_PREFIX)}?{urlencode(query | {'page': page + 1})}"
                headers["Link"] = f'<{further}>; rel="next"'
            shown = items[size * (page - 1) : size * page]
            reply = {**reply, key: shown, "total_count": len(items)} if key else shown
        schema = operation["reply"]
        if name == "repos/get-content" and isinstance(reply, list):
            schema = {"$ref": schema["discriminator"]["mapping"]["array"]}
        reply = filled(schema, reply)
        check(schema, reply)
        return operation["status"], headers, reply

    def _act(self, name, places, query, sent):
        if name == "graphql":
            return graphql_reply(sent, {"repository": self._repository_node})
        if name == "users/get-authenticated":
            if self.login.endswith("[bot]"):
                raise Refusal(403, "Resource not accessible by integration")
            return {"login": self.login, "user_view_type": "private"}
        repository = f"{places['owner']}/{places['repo']}"
        if repository not in self.folders:
            raise Refusal(404, "Not Found")
        if schema := OPERATIONS[name].get("request"):
            check(schema, sent)
            assert sent.keys() <= schema["properties"].keys() and len(sent.get("body", "")) <= 65536
        pull = self._numbered(places)
        if (reply := self.ci.answer(name, places, query, repository)) is not None:
            return reply
        match name:
            case "actions/download-job-logs-for-workflow-run":
                job = self.ci.jobs[int(places["job_id"])]
                if job.has_expired:
                    raise Refusal(410, "Gone")
                return self.ci.link_to_log(job)
            case "pulls/create-reply-for-review-comment":
                return self._reply(pull, int(places["comment_id"]), sent["body"])
            case "repos/get":
                parent = self.parents.get(repository)
                shown = {
                    "full_name": repository,
                    "default_branch": "main",
                    "private": repository in self.private,
                }
                return shown | ({"parent": {"full_name": parent}} if parent else {})
            case "repos/get-content":
                return _content(self.folders[repository], places["path"])
            case "repos/get-collaborator-permission-level":
                if places["username"] not in self.permissions:
                    raise Refusal(404, "Not Found")
                return {"permission": self.permissions[places["username"]]}
            case "pulls/list":
                found = [
                    each
                    for each in self.pulls
                    if (each.repository, _label(each)) == (repository, query["head"])
                ]
                return [self._json(each) for each in found if query.get("state") in ("all", each.state)]
            case "pulls/get":
                return self._json(pull, whole=True)
            case "pulls/create-review":
                return self._review(pull, **sent)
            case "issues/get":
                issue = {"title": pull.title, "body": pull.body, "user": _user("stranger")}
                kind = {"pull_request": {"url": "x"}} if isinstance(pull, Pull) else {}
                return {**issue, **kind, "comments": len(pull.conversation)}
            case "issues/list-comments":
                return pull.conversation
            case "pulls/create":
                owner, _, sent["head"] = sent["head"].rpartition(":")
                assert owner == sent.get("head_repo", "").partition("/")[0]
                return self._json(self._create(Pull(repository, len(self.pulls) + 1, **sent)))
            case "pulls/update":
                if sent.get("state") == "open" and not self._has_branches(pull):
                    raise Refusal(422, "Validation Failed", "state cannot be changed. A branch was deleted.")
                vars(pull).update(sent)
                return self._json(pull)
            case "issues/create-comment":
                return self._add(pull.conversation, "conversation", sent["body"], OWNER)
        return pull.reviews if name == "pulls/list-reviews" else pull.inline

    def _numbered(self, places):
        if not (number := places.get("pull_number") or places.get("issue_number")):
            return None
        known = dict(enumerate(self.pulls, 1)) | (self.issues if "issue_number" in places else {})
        if int(number) not in known:
            raise Refusal(404, "Not Found")
        return known[int(number)]

    def _follow_its_branch(self, pull):
        if pull.state == "open":
            source = self.folders[pull.head_repo or pull.repository]
            self._git(pull, "fetch", source, f"+refs/heads/{pull.head}:refs/pull/{pull.number}/head")

    def _review(self, pull, commit_id, event, body, comments):
        """Like GitHub, it refuses the whole review over one line that is not in the diff."""
        for each in comments:
            diff = self._git(pull, "diff", f"{pull.base}...{commit_id}", "--", each["path"]).decode()
            hunks = re.findall(r"^@@ \S+ \+(\d+),?(\d*)", diff, re.MULTILINE)
            if not any(0 <= each["line"] - int(start) < int(size or 1) for start, size in hunks):
                raise Refusal(422, "Unprocessable Entity", "Line could not be resolved")
        review = self.review(body, {"COMMENT": "COMMENTED"}[event], self.login, pull)
        for each in comments:
            self.comment_inline(by=self.login, pull=pull, pull_request_review_id=review["id"], **each)
        return review

    def _create(self, pull):
        open_heads = [(each.repository, each.head) for each in self.pulls if each.state == "open"]
        self._follow_its_branch(pull)
        problems = {
            "The base or the head is no branch of this repository": not self._has_branches(pull),
            "A pull request already exists": (pull.repository, pull.head) in open_heads,
            "No commits between": not self._git(
                pull, "rev-list", f"{pull.base}..refs/pull/{pull.number}/head"
            ),
            "Draft pull requests are not supported in this repository.": pull.draft and not self.has_drafts,
        }
        if problem := next((problem for problem, found in problems.items() if found), None):
            raise Refusal(422, "Validation Failed", problem)
        self.pulls.append(pull)
        return pull

    def _repository_node(self, _, owner, name):
        def pull_request(_, number):
            pull = self.pulls[number - 1]
            assert pull.repository == f"{owner}/{name}"
            return {
                "reviewThreads": lambda _, first, after: self._threads(pull, first, int(after or 0)),
                "reviews": lambda _, last: {"nodes": map(self._review_node, pull.reviews[-last:])},
            }

        return {"pullRequest": pull_request}

    def _review_node(self, review):
        may_push = self.permissions.get(review["user"]["login"]) in ("admin", "write")
        return {"fullDatabaseId": str(review["id"]), "authorCanPushToRepository": may_push}

    def _threads(self, pull, size, start):
        firsts = [each["id"] for each in pull.inline if "in_reply_to_id" not in each]
        nodes = [
            {"isResolved": first in pull.resolved, "comments": {"nodes": [{"fullDatabaseId": str(first)}]}}
            for first in firsts[start : start + size]
        ]
        more = {"hasNextPage": start + size < len(firsts), "endCursor": str(start + size)}
        return {"pageInfo": more, "nodes": nodes}

    def _reply(self, pull, first, body):
        thread = next((each for each in pull.inline if each["id"] == first), None)
        if thread is None or "in_reply_to_id" in thread:
            raise Refusal(404, "Not Found")
        return self.comment_inline(body, self.login, thread["path"], pull=pull, in_reply_to_id=first)

    def _json(self, pull, whole=False):
        self._follow_its_branch(pull)
        sha = self._git(pull, "rev-parse", f"refs/pull/{pull.number}/head").decode().strip()
        ends = {
            "base": {"ref": pull.base, "sha": pull.base_sha, "repo": {"full_name": pull.repository}},
            "head": {"ref": pull.head, "sha": sha, "repo": {"full_name": pull.head_repo or pull.repository}},
        }
        url = f"{self.url.removesuffix(_PREFIX)}/{pull.repository}/pull/{pull.number}"
        shown = ("number", "title", "body", "draft", "state", "merged_at", "requested_reviewers")
        if whole:
            shown += ("mergeable", "mergeable_state")
        return {"html_url": url, **ends, **{name: vars(pull)[name] for name in shown}}

    def _has_branches(self, pull):
        head = self._git(
            pull, "ls-remote", self.folders[pull.head_repo or pull.repository], f"refs/heads/{pull.head}"
        )
        return bool(head and self._git(pull, "for-each-ref", f"refs/heads/{pull.base}"))

    def _git(self, pull, *arguments):
        return subprocess.run(
            ["git", *arguments], cwd=self.folders[pull.repository], capture_output=True
        ).stdout


def _content(folder, path):
    """A file on main, or the entries of a folder there."""

    def git(*arguments):
        return subprocess.run(["git", *arguments, f"main:{path}"], cwd=folder, capture_output=True).stdout

    kind = git("cat-file", "-t").strip()
    if kind == b"blob":
        return {"type": "file", "encoding": "base64", "content": base64.encodebytes(git("show")).decode()}
    if kind != b"tree":
        raise Refusal(404, "Not Found")
    entries = (line.split(maxsplit=3) for line in git("ls-tree").decode().splitlines())
    return [{"name": name, "type": "dir" if kind == "tree" else "file"} for _, kind, _, name in entries]


def _label(pull):
    return f"{(pull.head_repo or pull.repository).partition('/')[0]}:{pull.head}"


def _route(method, path):
    for name, operation in OPERATIONS.items():
        template = operation["path"].replace("{path}", "(?P<path>.*)").replace("{branch}", "(?P<branch>.*)")
        pattern = _PREFIX + re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template)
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
        data = b"" if reply is None else json.dumps(reply).encode()
        if (self.command, status) == ("GET", 200):
            headers["ETag"] = f'"{hashlib.sha256(data + headers.get("Link", "").encode()).hexdigest()}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                status, headers, data = 304, {}, b""
        github.counted += status != 304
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
