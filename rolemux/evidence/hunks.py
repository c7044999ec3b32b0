"""Finds the hunks of a change that can be reverted with no check failing."""

from collections.abc import Callable, Sequence
from io import BytesIO
from itertools import groupby
from typing import NamedTuple

from rolemux.evidence.inline_tests import lines_of_tests
from rolemux.evidence.versions import Versions, content_of
from rolemux.gitstore.lines import Edit, are_plain, edits_between
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import Entry, edit_tree, is_too_large_to_diff, write_blob
from rolemux.tasks.evidence import Place

_PROSE = (".md", ".rst", ".adoc")


class Hunk(NamedTuple):
    place: Place
    undoing: Edit | None
    """In the lines of the new file. None takes back the whole file."""


def hunks_of(repo: Repository, versions: Versions) -> list[Hunk]:
    """Those of the code, without prose and blank lines."""
    hunks = []
    for path, (before, after) in versions.code.items():
        if path.endswith(_PROSE):
            continue
        old, new = content_of(repo, before), content_of(repo, after)
        is_text = b"\0" not in old + new and not is_too_large_to_diff(repo, before, after)
        if not (before and after and are_plain(before, after) and is_text):
            hunks.append(Hunk(Place(path, 1), None))
            continue
        lines = BytesIO(new).readlines()
        of_tests = lines_of_tests(new) if path.endswith(".rs") else set()
        for edit in edits_between(new, old):
            written = {number + 1 for number in range(edit.start, edit.end) if lines[number].strip()}
            is_blank = not written and not b"".join(edit.lines).strip()
            if not is_blank and not (written or {edit.start + 1}) <= of_tests:
                hunks.append(Hunk(Place(path, max(min(edit.start + 1, len(lines)), 1)), edit))
    return hunks


def without_hunks(repo: Repository, versions: Versions, hunks: Sequence[Hunk]) -> str:
    """The new tree, with these hunks reverted. They are in the order of `hunks_of`."""
    files: dict[str, Entry | None] = {}
    for path, of_file in groupby(hunks, lambda hunk: hunk.place.path):
        before, after = versions.code[path]
        edits = [hunk.undoing for hunk in of_file if hunk.undoing]
        if not (edits and after):
            files[path] = before
            continue
        lines = BytesIO(content_of(repo, after)).readlines()
        for edit in reversed(edits):
            lines[edit.start : edit.end] = edit.lines
        files[path] = Entry(after.mode, write_blob(repo, b"".join(lines)).id)
    return edit_tree(repo, versions.new, files)


def bisect(
    hunks: Sequence[Hunk], is_noticed: Callable[[Sequence[Hunk], int], bool | None]
) -> tuple[list[Hunk], int]:
    """The unnoticed hunks, and how many are left when `is_noticed` gives None for lack of time.

    `is_noticed` gets the hunks to revert together, and the number of those that are settled.
    """
    unnoticed: list[Hunk] = []
    waiting, settled = [hunks] if hunks else [], 0
    while waiting:
        group = waiting.pop()
        noticed = is_noticed(group, settled)
        if noticed is None:
            break
        if noticed and len(group) > 1:
            middle = len(group) // 2
            waiting += [group[middle:], group[:middle]]
            continue
        settled += len(group)
        if not noticed:
            unnoticed += group
    return unnoticed, len(hunks) - settled
