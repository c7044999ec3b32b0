"""Runs a task's generators and checks before its review."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from rolemux.engine.gathering import Gathering
from rolemux.engine.hooks import pre_commit_hook, run_hook
from rolemux.engine.operation import Halted, Operation
from rolemux.engine.running import run_each, show_checking
from rolemux.engine.trials import trying
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, delta, diff, read_change
from rolemux.gitstore.lines import unresolved
from rolemux.tasks.rebasing import markers_left
from rolemux.tasks.reviewing import checked
from rolemux.tasks.task import CheckRun, Halt, Task, with_checks, with_work
from rolemux.text import counted, listed
from rolemux.tree.leftovers import Contents, contents_of
from rolemux.workspace.activity import CHECKS, clear_activity
from rolemux.workspace.outputs import save_output, saved_output
from rolemux.workspace.privacy import portable_message

_MOST_ATTEMPTS = 3


def check_conflicts(operation: Operation) -> None:
    """Sends the task back to its implementer for as long as a rebase's conflict markers are left."""
    repo, task = operation.workspace.repo, operation.task
    if paths := unresolved(repo, read_change(repo, task.work.snapshot), task.work.conflicts):
        operation.record(f"Find conflict markers in {listed(paths)}", lambda task: markers_left(task, paths))


def run_checks(operation: Operation, *, is_approved: bool = False) -> None:
    """Runs the generators, the person's hook and the checks, if there are any.

    The results hold for exactly the snapshot that is recorded with them. Once the change `is_approved`,
    evidence sways nobody, and gets little time.
    """
    neighbours, hook = operation.neighbours, pre_commit_hook(operation)
    if not (operation.task.commands or hook):
        return
    operation.record("Run the checks", lambda task: with_checks(task, runs=(), evidence=None), quietly=True)
    gathering, evidence = Gathering(operation, is_brief=is_approved), None
    try:
        show_checking(operation, "waiting for another task's checks")
        with neighbours.only_checker():
            last_writer = neighbours.last_writer()
            runs = _run_until_failure(operation, hook, gathering)
        if not _all_passed(runs) and neighbours.wrote_since(last_writer):
            show_checking(operation, "waiting for another task to finish writing")
            with neighbours.nobody_writing(), neighbours.only_checker():
                runs = _run_until_failure(operation, hook, gathering)
        if runs and _all_passed(runs):
            evidence = gathering.evidence(runs[-1])
    finally:
        clear_activity(operation.workspace, operation.task.id, CHECKS)
    if not _all_passed(runs):
        subject = f"Fail the check: {runs[-1].command}"
    elif runs:
        subject = f"Pass {counted(len(runs), 'check')}"
    else:
        subject = "Run the pre-commit hook"
    operation.record(
        subject,
        lambda task: with_checks(task, evidence=evidence, evidence_subject=task.subject if evidence else ""),
        lambda task: checked(task, runs),
    )


def _all_passed(runs: list[CheckRun]) -> bool:
    return all(run.passed for run in runs)


def _run_until_failure(operation: Operation, hook: Path | None, gathering: Gathering) -> list[CheckRun]:
    runs = _generate(operation) if operation.task.checks.generators else []
    if not _all_passed(runs):
        return runs
    if hook and (refusal := run_hook(operation, hook)):
        return [*runs, refusal]
    if not operation.task.commands:
        return []
    contents = contents_of(operation.workspace.checkout, operation.task)
    if operation.task.checks.commands:
        with gathering.beside_the_checks(contents) as needless:
            checks, contents = _check_steady_files(operation, contents)
            if not _all_passed(checks):
                needless.set()
        runs += checks
    if not _all_passed(runs):
        return runs
    if contents.leftovers:
        runs = _check_without_leftovers(operation, contents)
    is_clean = bool(contents.leftovers) or not contents.has_doubtful_output
    return [replace(run, tree=contents.tree, clean=is_clean) for run in runs]


def _check_without_leftovers(operation: Operation, contents: Contents) -> list[CheckRun]:
    """Runs the commands again on only the files that would be committed."""
    workspace, task = operation.workspace, operation.task
    names = listed(contents.leftovers, 20)
    workspace.announce(task.id, f"Check again without what the commit would lack: {names}")
    try:
        with trying(operation, contents.base, contents.tree) as trial:
            runs = run_each(trial, task.commands, written_for=str(workspace.repo.root))
    except RoleMuxError as error:
        raise Halted(Halt("failed", error.code, portable_message(workspace, error.message))) from None
    if not runs[-1].passed:
        command = runs[-1].command
        output = saved_output(workspace, task.id, "check", command) or ""
        why = (
            "\nThis check passes in the task's tree, but fails on a fresh copy of what would be committed. "
            f"That lacks these, or has them as they were: {names}. They are outside the scope, ignored by "
            "git, empty folders, other repositories or absolute links, or git gives them another mode or "
            "other line ends. Move what the check needs into the scope, in a file that git stores, or ask "
            "for the path."
        )
        save_output(workspace, task.id, "check", command, output + why)
    return runs


def _generate(operation: Operation) -> list[CheckRun]:
    repo = operation.workspace.repo
    operation.require_files()
    task = operation.task
    operation.tree.expect("generator")
    runs = run_each(operation, task.checks.generators)
    operation.require_files()
    generated = _generated(
        task, read_change(repo, task.work.snapshot), read_change(repo, operation.task.work.snapshot)
    )
    operation.record(
        "Note the generated files", lambda task: with_work(task, generated=generated), quietly=True
    )
    return runs


def _check_steady_files(operation: Operation, contents: Contents) -> tuple[list[CheckRun], Contents]:
    """Runs the checks, and again if files changed under them, even if those changed back.

    Also returns what the last run began on. HEAD may have moved since, and no pass holds for that.
    """
    repo, scope = operation.workspace.repo, operation.workspace.scope(operation.task)
    rewritten: set[str] = set()
    for _ in range(_MOST_ATTEMPTS):
        tree, paths = operation.tree.tree, operation.task.work.changed_files
        stamps = _stamps(repo.root, paths)
        operation.tree.expect("check")
        runs = run_each(operation, operation.task.checks.commands)
        earlier, rewritten = rewritten, {path for path, _ in stamps ^ _stamps(repo.root, paths)}
        operation.require_files()
        changed = diff(repo, tree, operation.tree.tree, scope)
        # A formatter writes the same bytes to the same files on every run.
        if not changed and rewritten <= earlier:
            return runs, contents
        leftovers = contents.leftovers  # What the checks have only just written cannot be stale.
        contents = contents_of(operation.workspace.checkout, operation.task)._replace(leftovers=leftovers)
    message = (
        f"{listed(sorted({*changed, *rewritten}))} changed during each of {_MOST_ATTEMPTS} runs of the "
        "checks, so no result holds for the files as they are."
    )
    raise Halted(Halt("failed", "FILES_KEEP_CHANGING", message))


def _stamps(root: Path, paths: Iterable[str]) -> set[tuple[str, int]]:
    return {(path, os.lstat(root / path).st_ctime_ns) for path in paths if os.path.lexists(root / path)}


def _generated(task: Task, before: Change, after: Change) -> dict[str, str]:
    """Only files that nobody else changed, or a formatter would hide hand-written code from the reviewer."""
    known = {
        path: new.id for path, (_, new) in before.items() if new and task.work.generated.get(path) == new.id
    }
    written = {path: new.id for path, (_, new) in delta(before, after).items() if new}
    return known | {path: blob for path, blob in written.items() if path in known or path not in before}
