"""Runs the person's `pre-commit` hook before the review, so that what it rewrites is reviewed too."""

import os
import shlex
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from rolemux.engine.confinement import run_in_sandbox
from rolemux.engine.operation import Operation
from rolemux.engine.running import show_checking
from rolemux.engine.trials import trying
from rolemux.gitstore import refs
from rolemux.gitstore.changes import befores, read_change
from rolemux.gitstore.staging import APPROVED_TREE
from rolemux.gitstore.task_worktrees import hooks_folder
from rolemux.gitstore.trees import edit_tree
from rolemux.process.child import Stopped
from rolemux.tasks.task import CheckRun, with_checks
from rolemux.tree.leftovers import Contents, contents_of
from rolemux.workspace.activity import CHECKS
from rolemux.workspace.outputs import save_output

HOOK = "git hook run pre-commit"
"""How the hook's run is named among the checks."""
_MOST_RUNS = 3
_REFUSAL = (
    "The person's pre-commit hook refuses this change. RoleMux runs it with the change staged, and you "
    "cannot. It says:\n"
)


def pre_commit_hook(operation: Operation) -> Path | None:
    """The hook, if it is to run for this task.

    A review commits nothing. A plan's units share a tree, and a hook may put unstaged edits away while it
    runs, so their integration runs it for all of them.
    """
    task, workspace = operation.task, operation.workspace
    if task.is_review or task.unit or not task.work.changed_files:
        return None
    hook = hooks_folder(workspace.checkout.repo) / "pre-commit"
    if not (hook.is_file() and os.access(hook, os.X_OK)):
        return None
    return hook if workspace.confinement().for_commands else None


def run_hook(operation: Operation, hook: Path) -> CheckRun | None:
    """Returns the hook's refusal, if the change is what it refuses."""
    for _ in range(_MOST_RUNS):
        contents, tree = contents_of(operation.workspace.checkout, operation.task), operation.tree.tree
        operation.tree.expect("generator")
        run, output = _run(operation, hook, contents.staged)
        operation.require_files()
        # A formatter fails in order to say that it has rewritten a file.
        if run.passed or operation.tree.tree == tree:
            break
    fails_anyway = not run.passed and not _passes_on_the_base(operation, hook, contents)
    noted = partial(with_checks, hook_fails_anyway=fails_anyway)
    operation.record("Note how the hook ended", noted, quietly=True)
    if run.passed:
        return None
    save_output(operation.workspace, operation.task.id, "check", HOOK, _REFUSAL + output)
    return None if fails_anyway else run


def _passes_on_the_base(operation: Operation, hook: Path, contents: Contents) -> bool:
    """Tries the hook on the changed files as they were. A commit without them makes them look staged."""
    repo = operation.workspace.repo
    before = befores(read_change(repo, operation.task.work.snapshot))
    staged = edit_tree(repo, contents.staged, before)
    with trying(operation, contents.base, staged) as trial:
        without = edit_tree(repo, staged, dict.fromkeys(before))
        parents = [contents.base] if contents.base else []
        head = refs.write_commit(repo, without, "Before the changed files", parents)
        run, _ = _run(trial, hook, staged, head)
        if not run.passed:
            run, _ = _run(trial, hook, staged, head, with_rewrites=True)
    return run.passed


def _run(
    operation: Operation, hook: Path, staged: str, head: str | None = None, *, with_rewrites: bool = False
) -> tuple[CheckRun, str]:
    """Stages the tree in the hook's private git directory, and runs the hook."""
    steps = [f"git update-ref --no-deref HEAD {head}"] if head else []
    steps.append(f"git read-tree --reset {staged}")
    steps.append("git add --update" if with_rewrites else "{ git update-index -q --refresh; true; }")
    workspace, task, began = operation.workspace, operation.task, time.monotonic()
    sandbox = workspace.confinement().for_commands
    assert sandbox
    show_checking(operation, "your pre-commit hook")
    with tempfile.TemporaryDirectory(prefix="rolemux-hooks-") as folder:
        copy = _copy_hook(hook, Path(folder))
        steps.append(f"{APPROVED_TREE}={staged} {shlex.quote(str(copy))}")
        command = " && ".join(steps)
        done = run_in_sandbox(
            workspace, task, "hook", command, name=CHECKS, stop=operation.stop, readable=[folder]
        )
    if operation.is_stopped():
        raise Stopped
    seconds = round(time.monotonic() - began, 2)
    # Whatever its own code was, the hook has started.
    return CheckRun(HOOK, int(bool(done.exit_code)), seconds, done.timed_out, sandbox.confines), done.output


def _copy_hook(hook: Path, target: Path) -> Path:
    """Copies the hook and the scripts around it, since the sandbox hides the checkout, where they may lie."""
    copy = target / hook.parent.name / hook.name
    copy.parent.mkdir()
    folders = {hook.parent: copy.parent}
    if hook.parent.name == "_":  # Husky's hooks call the scripts in the folder above.
        folders[hook.parent.parent] = target
    for source, folder in folders.items():
        for file in source.iterdir():
            if file == hook or (file.is_file() and not file.is_symlink()):
                shutil.copy(file, folder / file.name)
    return copy
