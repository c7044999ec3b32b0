"""A task's draft pull request: its record, and which of its comments become work."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from rolemux.tasks.digests import digest
from rolemux.tasks.limits import TEXT_BYTES, size_of
from rolemux.text import one_line, printable

RepositoryName = Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.-]+\Z", max_length=200)]
WebUrl = Annotated[str, Meta(pattern=r"^https?://[!-~]+\Z", max_length=500)]
Skip = Literal["resolved", "thread_unknown", "pending", "dismissed", "bot", "own", "no_write_permission"]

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


class Comment(Struct, frozen=True):
    key: str
    """Its kind and id, since each kind counts its own ids."""
    author: str
    body: str
    about: str
    """What kind of comment it is and where it stands, in words."""
    quoted_line: str = ""
    skip: Skip | None = None

    @property
    def version(self) -> str:
        return digest(self.body)[:16]

    def is_new_to(self, record: PullRequest) -> bool:
        return bool(self.body.strip()) and record.imported.get(self.key) != self.version


class Sorting(NamedTuple):
    eligible: list[Comment]
    skipped: Counter[Skip]


def sorted_out(record: PullRequest, comments: Iterable[Comment], may_write: Callable[[str], bool]) -> Sorting:
    """Divides the new comments into those that become work and those that are skipped.

    A skipped comment is not remembered, so it arrives once the reason is gone.
    """
    sorting = Sorting([], Counter())
    # A comment that is added or deleted between two pages can make another one show twice.
    new = {comment.key: comment for comment in comments if comment.is_new_to(record)}
    for comment in new.values():
        if comment.skip:
            sorting.skipped[comment.skip] += 1
        elif not may_write(comment.author):
            sorting.skipped["no_write_permission"] += 1
        else:
            sorting.eligible.append(comment)
    return sorting


def as_feedback(record: PullRequest, comments: Sequence[Comment]) -> tuple[str, Sequence[Comment]]:
    """The text for the author, and the comments in it: as many whole ones as fit, and at least one."""
    parts, size = [_INTRODUCTION], size_of(_INTRODUCTION)
    for number, comment in enumerate(comments, 1):
        part = _entry(number, comment, edited=comment.key in record.imported)
        size += size_of(part) + 2
        if size > TEXT_BYTES and number > 1:
            break
        parts.append(part)
    return "\n\n".join(parts), comments[: len(parts) - 1]


def _entry(number: int, comment: Comment, *, edited: bool) -> str:
    again = " (edited since you last saw it)" if edited else ""
    lines = [f"[{number}] {comment.author}, {comment.about}{again}:"]
    if comment.quoted_line.strip():
        lines.append(f"> {one_line(comment.quoted_line, 200)}")
    return printable("\n".join([*lines, comment.body.strip("\r\n")]))
