"""Finds, opens, updates and closes pull requests."""

from collections.abc import Iterable
from typing import Any

from github.GithubObject import NotSet
from github.PullRequest import PullRequest
from msgspec import Struct
from msgspec.structs import replace

from rolemux.credentials import Secrets
from rolemux.errors import RoleMuxError
from rolemux.github.access import Target, find_token
from rolemux.github.api import Api, GitHubError, as_struct
from rolemux.tasks.publishing import Branches
from rolemux.tasks.pull_request import RepositoryName, WebUrl

# The token's owner is often the reviewer too, so a login cannot tell RoleMux's posts from a person's.
OWN_MARK = "<!-- rolemux -->"


class User(Struct):
    login: str
    type: str = "User"

    @property
    def is_a_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")

    def is_among(self, bots: Iterable[str]) -> bool:
        """Whether this is one of those bots. A person's account of the same name is not."""
        names = {name.lower().removesuffix("[bot]") for name in bots}
        return self.is_a_bot and self.login.lower().removesuffix("[bot]") in names


class _Named(Struct):
    full_name: RepositoryName | None = None


class _Repository(_Named):
    default_branch: str = "main"
    parent: _Named | None = None
    source: _Named | None = None


class _Branch(Struct):
    ref: str
    sha: str = ""
    repo: _Named | None = None


class Pull(Struct):
    """What RoleMux reads of a pull request, checked, since some of it is stored and printed."""

    number: int
    html_url: WebUrl
    state: str
    base: _Branch
    head: _Branch
    title: str = ""
    body: str | None = None
    draft: bool = False
    merged_at: str | None = None
    mergeable: bool | None = None
    """None while GitHub is still working that out, and in a list of pull requests."""
    mergeable_state: str = "unknown"
    requested_reviewers: list[User] | None = None

    @property
    def is_open(self) -> bool:
        return self.state == "open"


class Pulls:
    """One repository's pull requests. Making it proves that the token works, before anything is pushed."""

    def __init__(self, target: Target, secrets: Secrets, *, stay_in_a_fork: bool = True) -> None:
        """`stay_in_a_fork` is for a review, whose base branch is pushed to the fork too."""
        self.api = Api(target, find_token(target), secrets)
        self.host, self.remote = target.host, target.remote
        fork = self._fork(target)
        self.in_a_fork = fork is not None
        if fork and stay_in_a_fork and target.remotes_repository:
            asked_as, found = target.remotes_repository, fork
        else:
            asked_as, found = target.repository, self._repository(target.repository)
        self.repository, self.default_branch = found.full_name or asked_as, found.default_branch
        self.github_repo = self.api.github.get_repo(self.repository)
        self._pushed_to = (fork and fork.full_name) or self.repository
        self._names = {self.repository.lower(), asked_as.lower()}

    def github_pull(self, number: int) -> PullRequest:
        """PyGithub's object for a pull request. Making it sends no request."""
        return self.github_repo.get_pull(number)

    def _repository(self, name: str) -> _Repository:
        try:
            return self.api.read(self.api.github.get_repo(name), _Repository)
        except GitHubError as error:
            if error.status != 404:
                raise
            message = f"{self.host} has no repository {name} that the token can see. Check github.repository."
            raise RoleMuxError("NO_GITHUB", message) from None

    def _fork(self, target: Target) -> _Repository | None:
        """The remote's repository, if it is a fork of the configured one."""
        name, wanted = target.remotes_repository, target.repository.lower()
        if name is None or name.lower() == wanted:
            return None
        try:
            found = self._repository(name)
        except RoleMuxError as error:
            if error.code != "NO_GITHUB":
                raise
            return None
        for origin in (found.parent, found.source):
            if origin and origin.full_name and origin.full_name.lower() == wanted:
                return found
        return None

    def is_at(self, host: str, repository: str) -> bool:
        """Whether this is that repository, also under a former name, which GitHub redirects."""
        return host == self.host and repository.lower() in self._names

    def numbered(self, number: int) -> Pull:
        try:
            return self.api.read(self.github_pull(number), Pull)
        except GitHubError as error:
            if error.status != 404:
                raise
            message = f"{self.repository} has no pull request {number}. Check the number."
            raise RoleMuxError("USAGE", message) from None

    def find(self, branch: str) -> Pull | None:
        """A branch's open pull request, or else its latest. A stored number could name any other."""
        pages = self.github_repo.get_pulls(state="all", head=self._with_owner(branch))
        ours = [pull for pull in self.api.read_all(pages, Pull) if self._is_from(pull, branch)]
        return max(ours, key=lambda pull: (pull.is_open, pull.number), default=None)

    def _with_owner(self, branch: str) -> str:
        return f"{self._pushed_to.partition('/')[0]}:{branch}"

    def _is_from(self, pull: Pull, branch: str) -> bool:
        from_here = pull.head.repo is None or pull.head.repo.full_name in (None, self._pushed_to)
        return from_here and pull.head.ref == branch

    def reopened(self, pull: Pull) -> Pull | None:
        """Reopens a pull request. None if GitHub will not, as when it was merged or a branch is gone."""
        if pull.merged_at:
            return None
        try:
            self._edit(pull, state="open")
        except GitHubError as error:
            if error.status != 422:
                raise
            return None
        return replace(pull, state="open")

    def create(self, branches: Branches, title: str, body: str, *, draft: bool = True) -> Pull:
        """Opens a pull request, or returns the one that is open for that branch already."""
        try:
            return self.api.send_once(lambda: self._post(branches, title, body, draft))
        except GitHubError as error:
            if draft and "draft pull requests are not supported" in error.message.lower():
                return self.create(branches, title, body, draft=False)
            may_exist = error.status == 422 or error.code == "GITHUB_UNAVAILABLE"
            if may_exist and (pull := self.find(branches.head)) and pull.is_open:
                return pull
            if error.status == 422:
                error.message += (
                    f" Check that the remote {self.remote} is {self.repository}. If it is your fork of that, "
                    "set github.repository to the fork."
                )
            raise

    def _post(self, branches: Branches, title: str, body: str, draft: bool) -> Pull:
        is_from_a_fork = self._pushed_to != self.repository
        created = self.github_repo.create_pull(
            branches.base,
            self._with_owner(branches.head) if is_from_a_fork else branches.head,
            head_repo=self._pushed_to if is_from_a_fork else NotSet,
            title=title,
            body=body,
            draft=draft,
        )
        return as_struct(created, Pull)

    def updated(self, pull: Pull, branches: Branches, body: str) -> Pull:
        """Sets a pull request's base and description, where they differ."""
        if pull.base.ref != branches.base:
            # Against any other base it would show more than the task's change.
            self._edit(pull, base=branches.base)
            pull = replace(pull, base=_Branch(branches.base))
        if pull.body != body:
            self._edit(pull, body=body)
        return replace(pull, body=body)

    def close(self, pull: Pull) -> None:
        self._edit(pull, state="closed")

    def say(self, pull: Pull, text: str) -> None:
        """Adds a comment to the conversation."""
        conversation = self.github_repo.get_issue(pull.number)
        self.api.send_once(lambda: conversation.create_comment(f"{OWN_MARK}\n{text}"))

    def _edit(self, pull: Pull, **fields: Any) -> None:
        self.api.send(lambda: self.github_pull(pull.number).edit(**fields))
