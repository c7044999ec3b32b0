"""Splits a change into its code and its tests, and builds the trees that mix the old with the new."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from rolemux.evidence.how_tests_run import RECIPES, changes_how_tests_run, is_named_in
from rolemux.evidence.inline_tests import split_tests
from rolemux.evidence.paths import holds_tests, is_test_path, may_be_a_helper
from rolemux.gitstore.changes import Change, diff, fetch_missing
from rolemux.gitstore.lines import are_plain, edits_between
from rolemux.gitstore.listing import committed_lines
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import Entry, edit_tree, is_too_large_to_diff, read_blob, versions_in, write_blob


class Versions(NamedTuple):
    old: str
    new: str
    new_tests_on_old_code: str
    old_tests_on_new_code: str
    files: tuple[str, ...] | None
    """The test files to run. None stands for all, after an edit that any test may depend on."""
    written: tuple[str, ...]
    """The test files, helpers and data to which the change adds something."""
    deleted: tuple[str, ...]
    alters_old_tests: bool
    code: Change
    """The change to every other file, and to those that hold both code and tests."""


def split_change(
    repo: Repository, old: str, new: str, checks: Sequence[str], globs: Sequence[str] = ()
) -> Versions:
    """`old` and `new` are trees, and `globs` name further test files."""
    change, commands = diff(repo, old, new), _commands(repo, [old, new], checks)
    on_old_code: dict[str, Entry | None] = {}
    on_new_code: dict[str, Entry | None] = {}
    files, written, deleted, code = [], [], [], {}
    alters_old_tests = concerns_all = False
    for path, (before, after) in change.items():
        was, now = content_of(repo, before), content_of(repo, after)
        is_a_setting = changes_how_tests_run(path, was, now, commands) and not holds_tests(path, globs)
        if is_a_setting or is_test_path(path, globs):
            on_old_code[path], on_new_code[path] = after, before
            is_runnable, was_there = holds_tests(path, globs), before is not None
            concerns_all |= is_a_setting or (was_there and _serves_other_tests(repo, old, path, globs))
        else:
            code[path] = (before, after)
            if not path.endswith(".rs"):
                continue
            (old_code, was), (new_code, now) = split_tests(was), split_tests(now)
            if was == now:
                continue
            on_old_code[path] = before and _joined(repo, before, old_code, now if after else was)
            on_new_code[path] = after and _joined(repo, after, new_code, was if before else now)
            is_runnable, was_there = True, bool(was)
        alters_old_tests |= is_a_setting or was_there
        if is_runnable:
            files.append(path)
        if is_runnable and after is None:
            deleted.append(path)
        if after and not is_a_setting and _adds_something(was, now):
            written.append(path)
    return Versions(
        old=old,
        new=new,
        new_tests_on_old_code=edit_tree(repo, old, on_old_code),
        old_tests_on_new_code=edit_tree(repo, new, on_new_code),
        files=None if concerns_all or not files else tuple(files),
        written=tuple(written),
        deleted=tuple(deleted),
        alters_old_tests=alters_old_tests,
        code=code,
    )


def _serves_other_tests(repo: Repository, tree: str, path: str, globs: Sequence[str]) -> bool:
    """Whether it is a helper by its name, or a Python test file that another one imports."""
    if may_be_a_helper(path, globs):
        return True
    file = PurePosixPath(path)
    if file.suffix != ".py":
        return False
    for other, line in committed_lines(repo.root, tree, file.stem, ["*.py"]):
        is_imported = re.search(rf"^\s*(from|import)\b.*\b{re.escape(file.stem)}\b", line)
        if is_imported and other != path and is_test_path(other, globs):
            return True
    return False


def content_of(repo: Repository, entry: Entry | None) -> bytes:
    """A link, a submodule or a huge file has its id for its content."""
    if entry is None:
        return b""
    fetch_missing(repo, [entry])
    if not are_plain(entry) or is_too_large_to_diff(repo, entry):
        return entry.id.encode()
    return read_blob(repo, entry.id)


def _commands(repo: Repository, trees: list[str], checks: Sequence[str]) -> str:
    texts = list(checks)
    used = [name for name, programs in RECIPES.items() if is_named_in("\n".join(checks), programs)]
    for tree in trees:
        for entry in versions_in(repo, tree, used).values():
            texts.append(content_of(repo, entry).decode(errors="replace"))
    return "\n".join(texts)


def _joined(repo: Repository, like: Entry, code: bytes, tests: bytes) -> Entry:
    return Entry(like.mode, write_blob(repo, code + tests).id)


def _adds_something(old: bytes, new: bytes) -> bool:
    if b"\0" in new:
        return True
    return any(line.strip() for edit in edits_between(old, new) for line in edit.lines)
