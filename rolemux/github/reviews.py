"""Leaves one review on a pull request, and knows what it has left there before."""

import re
from collections.abc import Sequence

from github.PullRequest import ReviewComment
from msgspec import Struct

from rolemux.github.api import GitHubError, as_struct
from rolemux.github.comments import Post
from rolemux.github.pulls import OWN_MARK, Pull, Pulls, User
from rolemux.tasks.pull_request import WebUrl

_KEYS = re.compile(rf"{OWN_MARK}\r?\n<!-- ([0-9a-f ]+) -->")


class LineComment(Struct, frozen=True):
    path: str
    line: int
    body: str


class _Review(Post, kw_only=True):
    html_url: WebUrl


class Reviews:
    """RoleMux's reviews of one pull request.

    Each begins with hidden keys for what it covers, so that a fresh clone, as in CI, knows them too.
    """

    def __init__(self, pulls: Pulls, pull: Pull) -> None:
        self._api, self._repo, self._pull = pulls.api, pulls.github_repo, pulls.github_pull(pull.number)
        try:
            self._login: str | None = self._api.read(self._api.github.get_user(), User).login
        except GitHubError as error:
            if error.status != 403 or error.retryable:
                raise
            self._login = None  # The token of an app, such as Actions, has no user.

    def posted(self) -> dict[str, str]:
        """The URL of the review that has each key. Anybody could type a key, so only our own count."""
        urls: dict[str, str] = {}
        for review in self._api.read_all(self._pull.get_reviews(), _Review):
            is_own = review.author == self._login if self._login else review.is_by_a_bot
            if is_own and (found := _KEYS.match(review.body or "")):
                urls |= dict.fromkeys(found[1].split(), review.html_url)
        return urls

    def post(self, commit: str, keys: Sequence[str], body: str, comments: Sequence[LineComment]) -> str:
        """Posts a review and returns its URL. It only comments: a model may not approve for a person."""
        inline = [
            ReviewComment(path=each.path, line=each.line, side="RIGHT", body=f"{OWN_MARK}\n{each.body}")
            for each in comments
        ]
        body = f"{OWN_MARK}\n<!-- {' '.join(keys)} -->\n{body}"

        def create() -> _Review:
            review = self._pull.create_review(self._repo.get_commit(commit), body, "COMMENT", inline)
            return as_struct(review, _Review)

        try:
            return self._api.send_once(create).html_url
        except GitHubError as error:
            if error.code == "GITHUB_UNAVAILABLE" and (url := self.posted().get(keys[0])):
                return url
            raise
