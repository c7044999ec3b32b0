"""A change as a reviewer's prompt shows it. Whatever is left out is named."""

from typing import NamedTuple

from rolemux.config.disk import replace_text
from rolemux.gitstore.changes import Change, delta, read_change, write_snapshot
from rolemux.gitstore.diffs import FileDiff, file_diffs, renames
from rolemux.gitstore.encrypted import is_encrypted
from rolemux.gitstore.trees import SUBMODULE, Entry, read_blob
from rolemux.prompts.texts import fragment
from rolemux.tasks.limits import DIFFED_FILE_BYTES, PROMPT_DIFF_BYTES
from rolemux.tasks.task import Task
from rolemux.text import counted, fenced, printable
from rolemux.tree.denied_files import denied_files
from rolemux.tree.private_files import private_files
from rolemux.workspace.workspace import Workspace

_VERBS = {"A": "added", "D": "deleted", "R": "renamed"}
_TOO_LARGE = "too large"
_ENCRYPTED = "encrypted in git"
_DENIED = "kept from every role"
_SECRET = "holds secrets"
# The reviewer's own tools read encrypted files, so one kept from it stays so, and so does an old secret.
_FRAGMENT_OF_REASON = {_SECRET: "secret-files", _DENIED: "denied-files", _ENCRYPTED: "encrypted-files"}
_MOST_NAMES = 2000


class Selection(NamedTuple):
    shown: list[FileDiff]
    named: list[tuple[FileDiff, str]]
    """With the reason why each is only named."""


def _selection(workspace: Workspace, task: Task, change: Change) -> Selection:
    diffs = file_diffs(workspace.repo, write_snapshot(workspace.repo, change))
    # Neither a file's name nor an attribute counts: a model can type into a lock file too.
    generated = {path for path, (_, new) in change.items() if new and task.work.generated.get(path) == new.id}
    private = set(private_files(workspace, task))
    denied = denied_files(workspace, task)
    reasons: dict[str, str] = {}
    room = PROMPT_DIFF_BYTES
    for diff in sorted(diffs, key=lambda diff: len(diff.patch)):
        if diff.path in private or diff.old_path in private:
            reasons[diff.path] = _SECRET
        elif diff.path in denied or diff.old_path in denied:
            reasons[diff.path] = _DENIED
        elif diff.binary and not diff.is_readable:
            reasons[diff.path] = _kind_of_binary(workspace, change, diff)
        elif diff.path in generated:
            reasons[diff.path] = "generated"
        elif len(diff.patch) > room or (room := room - len(diff.text.encode())) < 0:
            reasons[diff.path] = _TOO_LARGE
    named = [(diff, reasons[diff.path]) for diff in diffs if diff.path in reasons]
    return Selection([diff for diff in diffs if diff.path not in reasons], named)


def _kind_of_binary(workspace: Workspace, change: Change, diff: FileDiff) -> str:
    if diff.size > DIFFED_FILE_BYTES:
        return "binary or very large"
    _, new = change.get(diff.path, (None, None))
    if new and _is_encrypted(workspace, new):
        return _ENCRYPTED
    return "binary"


def _is_encrypted(workspace: Workspace, entry: Entry) -> bool:
    return entry.mode != SUBMODULE and is_encrypted(read_blob(workspace.repo, entry.id))


def change_to_review(workspace: Workspace, task: Task, role: str) -> Change:
    """For a reviewer who knows the last round, only what that round did not show them."""
    current = read_change(workspace.repo, task.work.snapshot)
    if not knows_last_round(task, role):
        return current
    reviewed = read_change(workspace.repo, task.review.snapshot)
    steps = dict(delta(reviewed, current))
    unshown = set(task.review.unshown)
    for path, (before, _) in reviewed.items():
        # The reviewer never saw that version of the file, or saw it as a change to another one.
        has_moved = path in current and current[path][0] != before
        if has_moved or (path in steps and path in unshown):
            steps[path] = current.get(path, (before, before))
    for new, old in renames(workspace.repo, reviewed).items():
        if new in current and current.get(old) != reviewed[old]:
            # Its lines were not shown, and are no longer merely moved.
            steps |= {path: current[path] for path in (old, new) if path in current}
    return {path: sides for path, sides in sorted(steps.items()) if sides[0] != sides[1]}


def withdrawn(task: Task) -> list[str]:
    """The files that the last round had by name only and that have left the change, which no delta shows."""
    return [printable(path) for path in task.review.unshown if path not in task.work.changed_files]


def knows_last_round(task: Task, role: str) -> bool:
    session = task.agents.sessions.get(role)
    return session is not None and session.briefed and task.review.rounds > 0


def unshown_paths(workspace: Workspace, task: Task) -> tuple[str, ...]:
    """For the gate: the changed files of which some reviewer was given only the name."""
    if task.is_plan:
        return ()
    unshown: set[str] = set()
    for role in {knows_last_round(task, role): role for role in task.reviewers}.values():
        change = change_to_review(workspace, task, role)
        named = _selection(workspace, task, change).named
        unshown |= set(task.review.unshown) - change.keys()
        unshown |= {path for diff, _ in named for path in (diff.path, diff.old_path)}
    return tuple(sorted(unshown.intersection(task.work.changed_files)))


def diff_for_prompt(workspace: Workspace, task: Task, role: str, change: Change) -> str:
    shown, named = _selection(workspace, task, change)
    text = "".join(diff.text for diff in shown)
    parts = [fenced(text, "diff")] if shown else []
    if "⟦" in text:
        parts.append(fragment("byte-marks"))
    if by_name := [each for each in named if each[1] not in (_TOO_LARGE, *_FRAGMENT_OF_REASON)]:
        parts.append(fragment("named-files", files=_names(by_name)))
    for reason, name in _FRAGMENT_OF_REASON.items():
        if files := [each for each in named if each[1] == reason]:
            parts.append(fragment(name, files=_names(files)))
    if too_large := [(diff, reason) for diff, reason in named if reason == _TOO_LARGE]:
        patch = workspace.folder(task.id) / role / "not-shown.diff"
        replace_text(patch, "".join(diff.text for diff, _ in too_large), durable=False)
        parts.append(fragment("diff-too-large", files=_names(too_large), patch=patch))
    return "\n\n".join(parts) or fragment("no-difference")


def _names(named: list[tuple[FileDiff, str]]) -> str:
    lines = [
        f"- {printable(diff.path)}: {_VERBS.get(diff.status, 'modified')}, {reason}, {diff.size} bytes"
        for diff, reason in named[:_MOST_NAMES]
    ]
    more = [f"- and {counted(len(named) - _MOST_NAMES, 'more file')}"] if len(named) > _MOST_NAMES else []
    return "\n".join(lines + more)
