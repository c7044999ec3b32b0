"""A commit's message, made from a task's story. Nothing that a model wrote may act on git or on a forge."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from rolemux.tasks.family import Family
from rolemux.tasks.story import story_of
from rolemux.tasks.task import ReviewKind, Task
from rolemux.text import listed, one_line, printable

WIDTH = 72
_LONGEST_TITLE = 100
_BULLET = re.compile(r"(?:[-*•]|\d+[.)]) +")
# At the start of a line, git takes these for a trailer or for the beginning of a patch.
_ACTS = re.compile(r"[A-Za-z0-9-]+[ \t]*:|---|diff -|\(cherry picked from")
_SKIPS_CI = re.compile(
    r"\[(skip[\s-]+\w+|\w+[\s-]+skip|(?:skip|no)[\s_-]+(?:ci|actions)|(?:ci|actions)_skip)\]", re.IGNORECASE
)
_SQUASHES = re.compile(r"^(?:(?:fixup|squash|amend)! +)+")
# What a forge reads as a mention, as a reference to an issue or a merge request, or as an order to CI.
_LIVE = re.compile(
    r"(?<![A-Za-z0-9])@(?=\w)|[#!](?=\d)|\bGH(?=-\d)|/(?:issues|pull|merge_requests|work_items)(?=/\d)"
    r"|\bskip(?=-checks)|\bNO(?=_CI)|\bco(?=-authored-by)",
    re.IGNORECASE,
)
_GLUE = "\0"
_SIGNED_OFF = re.compile(r"^Signed-off-by: ", re.MULTILINE)


class Wording(NamedTuple):
    """What a person asks of a commit's message."""

    message: str | None = None
    signoff: bool = False

    def is_met_by(self, existing: str) -> bool:
        """Trailers may follow the message, as git and its hooks add them."""
        if self.signoff and not _SIGNED_OFF.search(existing):
            return False
        wanted, found = _lines(self.message or ""), _lines(existing)
        if not wanted:
            return True
        return found[: len(wanted)] == wanted and all(map(_ACTS.match, found[len(wanted) :]))

    def laid_over(self, existing: str) -> "Wording":
        """The wording of a commit that replaces one with the message `existing`."""
        if self.message is None:
            return Wording(existing, self.signoff)
        return Wording(self.message, self.signoff or bool(_SIGNED_OFF.search(existing)))


def is_signed_off_by(message: str, email: str) -> bool:
    return any(_SIGNED_OFF.match(line) and line.endswith(f"<{email}>") for line in _lines(message))


def _lines(message: str) -> list[str]:
    return [line.strip() for line in message.splitlines() if line.strip()]


def commit_subject(family: Family, task: Task) -> str:
    """The implementer's title, or else the task's first line, which an agent may have written too."""
    subject = _SQUASHES.sub("", one_line(story_of(family, task).title, _LONGEST_TITLE))
    if not subject:
        text = task.text.strip()
        if isinstance(task.kind, ReviewKind):
            text = f"Change {listed(task.work.changed_files, 3)}"
        subject = _SQUASHES.sub("", one_line(text.partition("\n")[0].lstrip("# "), WIDTH))
    return _inert(subject) or task.id


def commit_message(family: Family, task: Task) -> str:
    """The subject, the description, and what the implementer could not verify."""
    story = story_of(family, task)
    parts = [story.description.strip()]
    if left_out := dropped_but_told_of(family, task):
        parts += ["", f"The approver left out the change to {one_line(listed(left_out), 1000)}."]
    if story.caveats:
        caveats = dict.fromkeys(" ".join(caveat.text.split()) for caveat in story.caveats)
        parts += ["", "Not verified:", *(f"- {each}" for each in caveats)]
    lines = []
    for passage in _passages(printable("\n".join(parts)).strip()):
        lines += _as_text(_wrapped(passage))
    # Last of all, since wrapping may join words that acted on nothing while they were apart.
    return _inert("\n".join([commit_subject(family, task), "", *lines]).strip()) + "\n"


def dropped_but_told_of(family: Family, task: Task) -> list[str]:
    """The files that a person has dropped, and that the story names, if only as "the readme" or "docs"."""
    story = story_of(family, task)
    told = f"{story.title}\n{story.description}".casefold()
    found = []
    for path in task.review.person_only:
        *folders, name = path.casefold().split("/")
        words = [name, name.lstrip(".").partition(".")[0], *(each.removesuffix("s") for each in folders)]
        pattern = "|".join(re.escape(word) for word in words if len(word) > 2 or word == name)
        if path not in task.work.changed_files and re.search(rf"(?<!\w)(?:{pattern})s?(?!\w)", told):
            found.append(path)
    return found


def _inert(text: str) -> str:
    """`text` with all that a forge would act on broken, mostly by an invisible word joiner."""
    return _LIVE.sub("\\g<0>\u2060", _SKIPS_CI.sub(r"(\1)", text))


def _passages(body: str) -> Iterator[list[str]]:
    """The lines of each paragraph or bullet. A blank line stands alone, as does code, indented."""
    passage: list[str] = []
    in_code = False
    for line in map(str.rstrip, body.split("\n")):
        is_fence = line.startswith("```")
        continues_a_bullet = bool(passage and _BULLET.match(passage[0])) and not _BULLET.match(line.lstrip())
        stands_alone = in_code or is_fence or not line or (line[0].isspace() and not continues_a_bullet)
        if passage and (stands_alone or _BULLET.match(line)):
            yield passage
            passage = []
        if is_fence:
            in_code = not in_code
        elif stands_alone:
            yield [f"    {line}".rstrip() if in_code else line]
        else:
            passage.append(line)
    yield passage


def _wrapped(passage: list[str]) -> list[str]:
    if all(len(line) <= WIDTH for line in passage) or passage[0][0].isspace():
        return passage
    first, *words = " ".join(passage).split()
    # A word that would act at the start of a line stays with the word before it.
    text = first + "".join((_GLUE if _ACTS.match(word) else " ") + word for word in words)
    bullet = _BULLET.match(passage[0])
    lines = textwrap.wrap(
        text,
        WIDTH - 2 * bool(_ACTS.match(text)),
        subsequent_indent=" " * len(bullet[0]) if bullet else "",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace(_GLUE, " ") for line in lines]


def _as_text(lines: list[str]) -> list[str]:
    """Indented, no line is a trailer."""
    return [f"  {line}" for line in lines] if any(map(_ACTS.match, lines)) else lines
