"""A change as a reviewer's prompt shows it. Whatever is left out is named."""

from typing import NamedTuple

from rolemux.config.disk import replace_text
from rolemux.gitstore.changes import Change, delta, read_change, write_snapshot
from rolemux.gitstore.diffs import FileDiff, file_diffs, marked_generated
from rolemux.prompts.texts import fragment
from rolemux.tasks.limits import PROMPT_DIFF_BYTES
from rolemux.tasks.task import Task
from rolemux.text import counted, fenced, printable
from rolemux.workspace.workspace import Workspace

_LOCK_FILES = {
    *("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "deno.lock"),
    *("poetry.lock", "uv.lock", "pdm.lock", "Pipfile.lock", "pylock.toml", "pixi.lock", "conda-lock.yml"),
    *("Cargo.lock", "go.sum", "Gemfile.lock", "composer.lock", "mix.lock", "pubspec.lock", "flake.lock"),
    *("Podfile.lock", "Package.resolved", "packages.lock.json", "gradle.lockfile", ".terraform.lock.hcl"),
}
_VERBS = {"A": "added", "D": "deleted", "R": "renamed"}
_TOO_LARGE = "too large"
_MOST_NAMES = 2000


class Selection(NamedTuple):
    shown: list[FileDiff]
    named: list[tuple[FileDiff, str]]
    """With the reason why each is only named."""


def _selection(workspace: Workspace, task: Task, change: Change) -> Selection:
    diffs = file_diffs(workspace.repo, write_snapshot(workspace.repo, change))
    # A change must not be able to hide its own files by declaring them generated.
    edits_attributes = any(
        path.endswith(".gitattributes") for path in (*task.changed_files, *task.out_of_scope)
    )
    generated = set() if edits_attributes or not change else marked_generated(workspace.repo, change)
    generated |= {path for path, (_, new) in change.items() if new and task.generated.get(path) == new.id}
    reasons: dict[str, str] = {}
    room = PROMPT_DIFF_BYTES
    for diff in sorted(diffs, key=lambda diff: len(diff.patch)):
        if diff.binary:
            reasons[diff.path] = "binary"
        elif diff.path.rpartition("/")[2] in _LOCK_FILES:
            reasons[diff.path] = "lock file"
        elif diff.path in generated:
            reasons[diff.path] = "generated"
        elif (room := room - len(diff.patch)) < 0:
            reasons[diff.path] = _TOO_LARGE
    named = [(diff, reasons[diff.path]) for diff in diffs if diff.path in reasons]
    return Selection([diff for diff in diffs if diff.path not in reasons], named)


def change_to_review(workspace: Workspace, task: Task, *, whole: bool) -> Change:
    current = read_change(workspace.repo, task.snapshot)
    return current if whole else delta(read_change(workspace.repo, task.reviewed), current)


def unshown_paths(workspace: Workspace, task: Task) -> tuple[str, ...]:
    """For the gate: the changed files whose diff some round only named."""
    if task.is_plan:
        return ()
    named = _selection(workspace, task, change_to_review(workspace, task, whole=not task.rounds)).named
    return tuple(sorted({*task.unshown, *(diff.path for diff, _ in named)}.intersection(task.changed_files)))


def diff_for_prompt(workspace: Workspace, task: Task, role: str, change: Change) -> str:
    shown, named = _selection(workspace, task, change)
    parts = [fenced("".join(diff.text for diff in shown), "diff")] if shown else []
    if by_name := [(diff, reason) for diff, reason in named if reason != _TOO_LARGE]:
        parts.append(fragment("named-files", files=_names(by_name)))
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
