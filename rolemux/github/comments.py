"""Reads a pull request's three kinds of comment, and who may write to its repository."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

from msgspec import Struct, ValidationError, convert
from msgspec.structs import replace

from rolemux.github.api import GitHubError
from rolemux.github.markdown import as_shown
from rolemux.github.pulls import OWN_MARK, Pull, Pulls, User
from rolemux.tasks.pull_request import Comment, Skip, Sorting, sorted_out
from rolemux.text import one_line

# Only GraphQL knows whether a thread is resolved.
_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved comments(first: 100) { nodes { fullDatabaseId } } }
      }
    }
  }
}"""
# Unlike a user's permission, this needs no write permission of one's own.
_REVIEWERS = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) { reviews(last: 100) { nodes { fullDatabaseId authorCanPushToRepository } } }
  }
}"""
_SKIPPED_REVIEWS: dict[str, Skip] = {"PENDING": "pending", "DISMISSED": "dismissed"}
_REVIEWS = {"APPROVED": "in a review that approves", "CHANGES_REQUESTED": "in a review that requests changes"}


class Post(Struct, kw_only=True):
    """Anything that somebody wrote on GitHub: an issue, a comment or a review."""

    id: int
    body: str | None = None
    user: User | None = None

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""

    @property
    def is_by_a_bot(self) -> bool:
        return self.user is not None and self.user.is_a_bot


class _Review(Post):
    state: str


class _Inline(Post):
    path: str
    diff_hunk: str | None = None
    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None
    subject_type: str | None = None
    side: str | None = None
    line: int | None = None
    start_line: int | None = None
    original_line: int | None = None
    original_start_line: int | None = None


class _Id(Struct, rename="camel"):
    full_database_id: int | str | None = None
    database_id: int | None = None


class _Reviewer(_Id, rename="camel"):
    author_can_push_to_repository: bool = False


class _Ids(Struct):
    nodes: list[_Id]


class _Thread(Struct, rename="camel"):
    is_resolved: bool
    comments: _Ids


class _Paging(Struct, rename="camel"):
    has_next_page: bool = False
    end_cursor: str | None = None


class _Threads(Struct, rename="camel"):
    nodes: list[_Thread]
    page_info: _Paging | None = None


def new_comments(
    pulls: Pulls, pull: Pull, imported: Mapping[str, str], review_bots: Sequence[str]
) -> Sorting:
    """The comments that are not `imported` yet, divided into those that become work and the rest."""
    comments = _read_comments(pulls, pull, review_bots)
    return sorted_out(imported, comments, cache(partial(_may_write, pulls, pull)))


def _read_comments(pulls: Pulls, pull: Pull, review_bots: Sequence[str]) -> Iterator[Comment]:
    """Every comment of a pull request. Neither ids nor times say what is new: a review can come late."""
    api, github_pull = pulls.api, pulls.github_pull(pull.number)
    for post in api.read_all(pulls.github_repo.get_issue(pull.number).get_comments(), Post):
        yield _comment("conversation", post, "in the conversation")
    # Before the reviews, so that a review begun in between cannot pass its comments off as submitted.
    inlines = api.read_all(github_pull.get_review_comments(), _Inline)
    reviews = api.read_all(github_pull.get_reviews(), _Review)
    for review in reviews:
        about = _REVIEWS.get(review.state, "in a review")
        comment = _comment("review", review, about, _SKIPPED_REVIEWS.get(review.state))
        yield replace(comment, approves=review.state == "APPROVED")
    pending = {review.id for review in reviews if review.state == "PENDING"}
    resolved = _in_resolved_threads(pulls, pull) if inlines else set()
    for inline in sorted(inlines, key=lambda inline: (_thread_id(inline), inline.id)):
        skip: Skip | None = None
        if inline.pull_request_review_id in pending:
            skip = "pending"
        elif resolved is None:
            skip = "thread_unknown"
        elif {str(_thread_id(inline)), str(inline.id)} & resolved:
            skip = "resolved"
        comment = _comment("inline", inline, _place(inline), skip)
        comment = replace(comment, quoted_line=_quoted_line(inline), thread=_thread_id(inline))
        # Only here: elsewhere a review bot posts summaries, which it rewrites after every push.
        if comment.skip == "bot" and inline.user and inline.user.is_among(review_bots):
            comment = replace(comment, skip=skip, is_a_review_bots=True)
        yield comment


def _may_write(pulls: Pulls, pull: Pull, login: str) -> bool | None:
    """Whether a user may write to the repository, which a comment's `author_association` does not tell.

    None if GitHub will not say.
    """
    if not login:
        return False
    try:
        permission = pulls.api.send(lambda: pulls.github_repo.get_collaborator_permission(login))
    except GitHubError as error:
        if error.status == 403 and pulls.in_a_fork:
            return _may_push_as_a_reviewer(pulls, pull, login)
        if error.status != 404:
            raise
        return False
    return permission in ("admin", "maintain", "write")


def _may_push_as_a_reviewer(pulls: Pulls, pull: Pull, login: str) -> bool | None:
    """What the user's reviews say of their permission. Every comment on the diff belongs to a review."""
    reviews = pulls.api.read_all(pulls.github_pull(pull.number).get_reviews(), _Review)
    theirs = {str(review.id) for review in reviews if review.author == login}
    if not theirs:
        return None
    owner, _, name = pulls.repository.partition("/")

    def ask() -> list[_Reviewer]:
        variables = {"owner": owner, "name": name, "number": pull.number}
        _, reply = pulls.api.github.requester.graphql_query(_REVIEWERS, variables)
        return convert(reply["data"]["repository"]["pullRequest"]["reviews"]["nodes"], list[_Reviewer])

    for reviewer in pulls.api.send(ask):
        if str(reviewer.full_database_id) in theirs:
            return reviewer.author_can_push_to_repository
    return None


def _comment(kind: str, post: Post, about: str, skip: Skip | None = None) -> Comment:
    body = post.body or ""
    if body.startswith(OWN_MARK):
        skip = "own"
    elif post.is_by_a_bot:
        skip = "bot"
    return Comment(f"{kind}-{post.id}", post.author, as_shown(body), about, skip=skip)


def _thread_id(inline: _Inline) -> int:
    return inline.in_reply_to_id or inline.id


def _quoted_line(inline: _Inline) -> str:
    """The line of code that a comment is on, which is the last of its hunk."""
    if inline.subject_type == "file" or not inline.diff_hunk:
        return ""
    return inline.diff_hunk.rpartition("\n")[2][1:]


def _place(inline: _Inline) -> str:
    """Where a comment stands, as in "on a.py:3-5"."""
    place = f"on {one_line(inline.path, 1000)}"
    if inline.in_reply_to_id:
        place = f"replying {place}"
    first, last, version = inline.start_line, inline.line, ""
    if last is None:
        first, last, version = inline.original_start_line, inline.original_line, " of an earlier round"
    if last is None or inline.subject_type == "file":
        return place
    if inline.side == "LEFT":
        version = " before the change"
    if first and first != last:
        return f"{place}:{first}-{last}{version}"
    return f"{place}:{last}{version}"


def _in_resolved_threads(pulls: Pulls, pull: Pull) -> set[str] | None:
    """The ids of the comments in resolved threads. None if the server will not say."""
    try:
        threads = [thread for thread in _threads(pulls, pull) if thread.is_resolved]
    except GitHubError as error:
        if error.code != "GITHUB_REFUSED":
            raise
        return None
    except (LookupError, TypeError, ValidationError):
        return None
    ids = set()
    for thread in threads:
        for comment in thread.comments.nodes:
            comment_id = comment.full_database_id or comment.database_id
            if comment_id is None:
                return None
            ids.add(str(comment_id))
    return ids


def _threads(pulls: Pulls, pull: Pull) -> Iterator[_Thread]:
    owner, _, name = pulls.repository.partition("/")
    after = None
    while True:
        variables = {"owner": owner, "name": name, "number": pull.number, "after": after}
        _, reply = pulls.api.send(partial(pulls.api.github.requester.graphql_query, _THREADS, variables))
        page = convert(reply["data"]["repository"]["pullRequest"]["reviewThreads"], _Threads)
        yield from page.nodes
        if not (page.page_info and page.page_info.has_next_page):
            return
        if page.page_info.end_cursor in (None, after):
            raise LookupError("the next page has no cursor of its own")
        after = page.page_info.end_cursor
