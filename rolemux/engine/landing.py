"""What `commit` does first for a task in a worktree: checks the combination, and writes the files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rolemux.engine.trials import for_another_folder, run_commands, trial
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import Change
from rolemux.gitstore.checkout import Files, look_at, write_files
from rolemux.gitstore.local_record import Worktree
from rolemux.gitstore.patches import patched
from rolemux.outcome import Paths
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import Task
from rolemux.text import listed, one_line
from rolemux.tree.worktrees import EVERYTHING
from rolemux.workspace.outputs import saved_output
from rolemux.workspace.workspace import Workspace

_OUTPUT_SHOWN = 3000


class NeedsRebase(Paths, frozen=True):
    failed_check: str | None
    next_command: str


def needs_rebase(
    task: Task, code: str, why: str, paths: Sequence[str] = (), check: str | None = None
) -> RoleMuxError:
    rebase = f"rolemux rebase {root_id(task.id)}"
    message = f"Nothing was committed. {why}\nRun `{rebase}` to have the implementer mend that."
    result = NeedsRebase(list(paths), check, f"{rebase} --json")
    return RoleMuxError(code, message, exit_code=EXIT_FAILED, result=result)


def check_the_combination(
    workspace: Workspace, task: Task, worktree: Worktree, head: str, change: Change
) -> None:
    """In a worktree of its own, so that neither the checkout nor the task's worktree changes."""
    if not task.commands:
        return
    workspace.announce(task.id, f"Check the change on top of {head[:12]}")
    with trial(workspace, task, head, change, prepared=worktree.prepared) as inside:
        tried = for_another_folder(task, worktree.path, str(inside.repo.root))
        runs, rewritten = run_commands(inside, tried, change)
    if not runs[-1].passed:
        command = task.commands[len(runs) - 1]
        output = (saved_output(workspace, task.id, "check", runs[-1].command) or "")[-_OUTPUT_SHOWN:]
        why = f"The branch has moved, and on top of it the change fails `{one_line(command)}`.\n{output}"
        raise needs_rebase(task, "CHECK_FAILED", why.strip(), check=command)
    if rewritten:
        why = f"The branch has moved, and on top of it the task's commands rewrite {listed(rewritten, 50)}."
        raise needs_rebase(task, "CHECK_FAILED", why, rewritten)


def steps_in_checkout(workspace: Workspace, task: Task, change: Change, now: Files) -> Change:
    """The person's uncommitted edits stay, on top of the change. Files that have it already need no step."""
    if unwatched := [path for path in change if path in now.unwatched]:
        message = (
            f"git does not watch {listed(unwatched)} in this checkout, so nothing was committed. Widen the "
            "sparse checkout, clear skip-worktree and assume-unchanged, or add --branch NAME."
        )
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(unwatched))
    files, conflicts = patched(workspace.repo, change, now.on_disk)
    if conflicts:
        message = (
            f"Nothing was committed. Your uncommitted edits overlap the change in {listed(conflicts, 50)}. "
            f"Commit or stash them first, or run `rolemux commit {root_id(task.id)} --branch NAME`."
        )
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(conflicts))
    return {path: (now.on_disk[path], new) for path, new in files.items() if now.on_disk[path] != new}


@contextmanager
def files_updated(workspace: Workspace, steps: Change) -> Iterator[None]:
    """Before the commit, so that its hooks see the files. If no commit comes of it, they are put back."""
    repo, head = workspace.repo, workspace.repo.commit_id("HEAD")
    try:
        write_files(repo, steps)
        yield
    except BaseException:
        if repo.commit_id("HEAD") == head:
            on_disk = look_at(repo, EVERYTHING, steps).on_disk
            write_files(
                repo, {path: (new, old) for path, (old, new) in steps.items() if on_disk[path] == new}
            )
        raise
