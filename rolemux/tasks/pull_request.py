"""The records of a task's pull requests, and which of their comments become work."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from rolemux.outcome import Problem
from rolemux.tasks.digests import digest
from rolemux.tasks.ids import TaskId
from rolemux.tasks.limits import TEXT_BYTES, size_of
from rolemux.text import one_line, printable

RepositoryName = Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.-]+\Z", max_length=200)]
WebUrl = Annotated[str, Meta(pattern=r"^https?://[!-~]+\Z", max_length=500)]
CommitId = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}\Z")]
Skip = Literal[
    "resolved",
    "thread_unknown",
    "pending",
    "dismissed",
    "bot",
    "own",
    "no_write_permission",
    "permission_unknown",
]

_SKIPPED: dict[Skip, str] = {
    "resolved": "in resolved threads",
    "thread_unknown": "in threads that GitHub's GraphQL API did not report as open or resolved",
    "pending": "in pending reviews",
    "dismissed": "in dismissed reviews",
    "bot": "by bots",
    "own": "by RoleMux",
    "no_write_permission": "by people without write permission",
    "permission_unknown": "by people whose permission GitHub does not tell to a fork's owner",
}
_INTRODUCTION = (
    "Comments from the pull request. Deal with each; a `suggestion` block replaces the lines that it is on."
)


class PullRequest(Struct, frozen=True, omit_defaults=True):
    """The record of a draft pull request.

    It may come from a remote, so it is only ever compared with what the configuration leads to.
    """

    host: str
    repository: RepositoryName
    url: WebUrl | None = None
    """None until GitHub has answered; the branches may exist before that."""
    closed: bool = False
    """RoleMux has closed it and deleted its branches."""
    imported: dict[str, str] = {}
    """The digest of each comment's text as it was imported, by the comment's key."""


class Fix(Struct, frozen=True, omit_defaults=True):
    """What marks a follow-up that RoleMux started by itself, to mend a pull request."""

    number: int
    """How many such fixes in a row there are, with this one. It is 0 once the pull request was green."""
    unanswered: dict[str, int | None] = {}
    """The thread of each finding that was a comment, until it has its reply. None is the conversation."""
    replaces: CommitId | None = None
    """After a conflict, the pull request's head, whose whole change this fix has taken over."""
    onto: CommitId | None = None
    """After a conflict, the commit of the base branch that the fix moves to."""


class Following(Struct, frozen=True, omit_defaults=True):
    """The record of `pr --follow`: the pull request that delivers a task, and how far it has come."""

    url: WebUrl
    number: int
    state: Literal["due", "mending", "stopped", "green", "ended"] = "due"
    commit: CommitId | None = None
    """The commit whose checks count. None until the task's change is pushed."""
    gate: str = ""
    """The gate whose approval that commit holds."""
    since: int = 0
    """When that commit was pushed, in seconds since 1970."""
    problem: Problem | None = None
    """Why it has stopped."""
    next_fix: TaskId | None = None
    """The follow-up that has taken over."""
    fix: Fix | None = None
    imported: dict[str, str] = {}
    """As in a draft's record, and with those of all earlier fixes."""

    @property
    def is_open(self) -> bool:
        """Whether RoleMux or a person still has something to do."""
        return self.state in ("due", "stopped")


class Comment(Struct, frozen=True):
    key: str
    """Its kind and id, since each kind counts its own ids."""
    author: str
    body: str
    about: str
    """What kind of comment it is and where it stands, in words."""
    quoted_line: str = ""
    skip: Skip | None = None
    thread: int | None = None
    """The id of the first comment in its thread. Only a comment on the diff has one."""
    is_a_review_bots: bool = False
    """Its author is one of `review_bots`, and so needs no write permission."""
    approves: bool = False

    @property
    def version(self) -> str:
        return digest(self.body)[:16]

    def is_new_to(self, imported: Mapping[str, str]) -> bool:
        return bool(self.body.strip()) and imported.get(self.key) != self.version


class Sorting(NamedTuple):
    eligible: list[Comment]
    skipped: Counter[Skip]

    @property
    def skipped_in_words(self) -> str:
        return ", ".join(f"{count:,} {_SKIPPED[reason]}" for reason, count in self.skipped.items())


def sorted_out(
    imported: Mapping[str, str], comments: Iterable[Comment], may_write: Callable[[str], bool | None]
) -> Sorting:
    """Divides the new comments into those that become work and those that are skipped.

    A skipped comment is not remembered, so it arrives once the reason is gone.
    """
    sorting = Sorting([], Counter())
    # A comment that is added or deleted between two pages can make another one show twice.
    new = {comment.key: comment for comment in comments if comment.is_new_to(imported)}
    for comment in new.values():
        if comment.skip:
            sorting.skipped[comment.skip] += 1
        elif comment.is_a_review_bots or may_write(comment.author):
            sorting.eligible.append(comment)
        elif may_write(comment.author) is None:
            sorting.skipped["permission_unknown"] += 1
        else:
            sorting.skipped["no_write_permission"] += 1
    return sorting


def versions_of(comments: Iterable[Comment]) -> dict[str, str]:
    """What a record keeps of imported comments, so that each becomes work once."""
    return {comment.key: comment.version for comment in comments}


def entries_that_fit(imported: Mapping[str, str], comments: Sequence[Comment]) -> list[str]:
    """The first comments as a model reads them: as many whole ones as fit, and at least one."""
    entries: list[str] = []
    size = size_of(_INTRODUCTION)
    for comment in comments:
        entry = _entry(comment, edited=comment.key in imported)
        size += size_of(f"\n\n[{len(entries) + 1}] {entry}")
        if size > TEXT_BYTES and entries:
            break
        entries.append(entry)
    return entries


def as_feedback(record: PullRequest, comments: Sequence[Comment]) -> tuple[str, Sequence[Comment]]:
    """A draft's comments as one request for changes, and those that it holds."""
    entries = entries_that_fit(record.imported, comments)
    numbered = [f"[{number}] {entry}" for number, entry in enumerate(entries, 1)]
    return "\n\n".join([_INTRODUCTION, *numbered]), comments[: len(entries)]


def _entry(comment: Comment, *, edited: bool) -> str:
    again = " (edited since you last saw it)" if edited else ""
    lines = [f"{comment.author}, {comment.about}{again}:"]
    if comment.quoted_line.strip():
        lines.append(f"> {one_line(comment.quoted_line, 200)}")
    return printable("\n".join([*lines, comment.body.strip("\r\n")]))
