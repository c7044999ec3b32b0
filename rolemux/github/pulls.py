"""Finds, opens, updates and closes pull requests."""

from msgspec import Struct

from rolemux.errors import RoleMuxError
from rolemux.github.access import Target, find_token
from rolemux.github.api import Api, GitHubError
from rolemux.tasks.publishing import Branches
from rolemux.tasks.pull_request import RepositoryName, WebUrl

# The token's owner is often the reviewer too, so a login cannot tell RoleMux's posts from a person's.
OWN_MARK = "<!-- rolemux -->"


class _Named(Struct):
    full_name: RepositoryName | None = None


class _Repository(_Named):
    default_branch: str = "main"
    parent: _Named | None = None
    source: _Named | None = None


class _End(Struct):
    ref: str
    sha: str = ""
    repo: _Named | None = None


class Pull(Struct):
    number: int
    html_url: WebUrl
    state: str
    base: _End
    head: _End
    title: str = ""
    body: str | None = None
    draft: bool = False
    merged_at: str | None = None

    @property
    def is_open(self) -> bool:
        return self.state == "open"


class Pulls:
    """One repository's pull requests. Making it proves that the token works, before anything is pushed."""

    def __init__(self, target: Target, *, stay_in_a_fork: bool = True) -> None:
        """A review's base branch is on the remote too, and so its pull request has to be in the fork."""
        self.api = Api(target, find_token(target))
        self.host, self.remote = target.host, target.remote
        fork = self._fork(target)
        self.in_a_fork = fork is not None
        staying = fork if stay_in_a_fork else None
        asked_as = (staying and target.remotes_repository) or target.repository
        found = staying or self._repository(asked_as)
        self.repository, self.default_branch = found.full_name or asked_as, found.default_branch
        self._pushed_to = (fork and fork.full_name) or self.repository
        self.path = f"/repos/{self.repository}"
        self._names = {self.repository.lower(), asked_as.lower()}

    def _repository(self, name: str) -> _Repository:
        try:
            return self.api.get(f"/repos/{name}", _Repository)
        except GitHubError as error:
            if error.status != 404:
                raise
            message = f"{self.host} has no repository {name} that the token can see. Check github.repository."
            raise RoleMuxError("NO_GITHUB", message) from None

    def _fork(self, target: Target) -> _Repository | None:
        name, wanted = target.remotes_repository, target.repository.lower()
        if name is None or name.lower() == wanted:
            return None
        try:
            found = self._repository(name)
        except RoleMuxError as error:
            if error.code != "NO_GITHUB":
                raise
            return None
        origins = [each.full_name.lower() for each in (found.parent, found.source) if each and each.full_name]
        return found if wanted in origins else None

    def is_at(self, host: str, repository: str) -> bool:
        """Also under a former name, which GitHub redirects."""
        return host == self.host and repository.lower() in self._names

    def numbered(self, number: int) -> Pull:
        try:
            return self.api.get(f"{self.path}/pulls/{number}", Pull)
        except GitHubError as error:
            if error.status != 404:
                raise
            raise RoleMuxError(
                "USAGE", f"{self.repository} has no pull request {number}. Check the number."
            ) from None

    def find(self, branch: str) -> Pull | None:
        """The open one, or else the latest. By its branch, since a stored number could name any other."""
        listed = self.api.every(f"{self.path}/pulls", list[Pull], state="all", head=self._with_owner(branch))
        ours = (pull for pull in listed if self._is_from(pull, branch))
        return max(ours, key=lambda pull: (pull.is_open, pull.number), default=None)

    def _with_owner(self, branch: str) -> str:
        return f"{self._pushed_to.partition('/')[0]}:{branch}"

    def _is_from(self, pull: Pull, branch: str) -> bool:
        from_here = pull.head.repo is None or pull.head.repo.full_name in (None, self._pushed_to)
        return from_here and pull.head.ref == branch

    def reopened(self, pull: Pull) -> Pull | None:
        """None if GitHub will not, as when it was merged or a branch is gone."""
        try:
            return None if pull.merged_at else self._edit(pull, state="open")
        except GitHubError as error:
            if error.status != 422:
                raise
            return None

    def create(self, branches: Branches, title: str, body: str, *, draft: bool = True) -> Pull:
        try:
            fields = {"title": title, "body": body, "draft": draft, **branches._asdict()}
            if self._pushed_to != self.repository:
                fields |= {"head": self._with_owner(branches.head), "head_repo": self._pushed_to}
            return self.api.post(f"{self.path}/pulls", Pull, **fields)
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

    def updated(self, pull: Pull, branches: Branches, body: str) -> Pull:
        if pull.base.ref != branches.base:
            # Against any other base it would show more than the task's change.
            pull = self._edit(pull, base=branches.base)
        return pull if pull.body == body else self._edit(pull, body=body)

    def close(self, pull: Pull) -> None:
        self._edit(pull, state="closed")

    def say(self, pull: Pull, text: str) -> None:
        self.api.post(f"{self.path}/issues/{pull.number}/comments", dict, body=f"{OWN_MARK}\n{text}")

    def _edit(self, pull: Pull, **fields: str) -> Pull:
        return self.api.patch(f"{self.path}/pulls/{pull.number}", Pull, **fields)
