"""Makes a task's worktree fit to work in: the base, copied files, the set-up, and then the task's change."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from rolemux.engine.standing import standing
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import task_worktrees
from rolemux.gitstore.local_record import Worktree
from rolemux.outcome import Problem, Refused
from rolemux.process.environment import worker_env
from rolemux.process.shell import run_shell
from rolemux.process.ticking import ticking
from rolemux.process.worktree_env import for_set_up
from rolemux.tasks.ids import root_id
from rolemux.tasks.rebasing import SETUP_FAILED, set_up_failed, set_up_passed
from rolemux.tasks.task import FINAL, Task
from rolemux.text import counted, one_line
from rolemux.tree.environments import only_its_own_environments
from rolemux.tree.included import copy_included
from rolemux.tree.worktrees import (
    base_of,
    changed_since,
    check_out,
    note_worktree,
    require_commit,
    restore_change,
    worktree_of,
)
from rolemux.workspace.activity import SET_UP, Activity, clear_activity, save_activity
from rolemux.workspace.privacy import portable_message, without_credentials
from rolemux.workspace.workspace import Workspace

_OUTPUT_SHOWN = 3000


class SetUpFailed(RoleMuxError):
    def __init__(self, cause: str, output: str) -> None:
        self.cause = cause
        advice = "Mend it, or `worktree.setup` in your checkout's configuration, and try again."
        message = "\n".join(filter(None, [cause, output.strip()[-_OUTPUT_SHOWN:], advice]))
        super().__init__(SETUP_FAILED, message, exit_code=EXIT_FAILED, retryable=True)


def in_worktree(workspace: Workspace, task_id: str, owner: str, *, even_finished: bool) -> Workspace:
    """`owner` is the task that the worktree belongs to."""
    found = workspace.of(task_id)
    if found.repo.task_id == owner and worktree_of(workspace, owner).commit == base_of(workspace, owner):
        return found
    if workspace.tasks.load(owner).phase in FINAL and not even_finished:
        return found
    with workspace.claim(owner):
        try:
            return _built(workspace, owner)
        except SetUpFailed as failure:
            cause = portable_message(workspace, failure.cause)
            workspace.record(owner, f"Stop: {cause}", lambda task: set_up_failed(task, cause))
            problem = Problem(failure.code, failure.message, retryable=True)
            stands = standing(workspace, task_id)
            raise Refused(replace(stands, exit_code=EXIT_FAILED, error=problem)) from None


def checked_out(workspace: Workspace, owner: str) -> Worktree:
    """The quick part of building, for a command that leaves the rest to a detached process."""
    with workspace.claim(owner):
        family = workspace.family(owner)
        for task in family.members:
            workspace.require_trusted(task)
        commit = base_of(workspace, owner)
        require_commit(workspace, owner, commit)
        return check_out(workspace, owner, commit)


def _built(workspace: Workspace, owner: str) -> Workspace:
    """Each stage is noted once it is done, so that the next command finishes what a kill cut short."""
    worktree = checked_out(workspace, owner)
    inside = workspace.at(Path(worktree.path))
    if worktree.stage == "bare":
        with _noting_what_it_writes(inside, owner, worktree):
            set_up(inside, workspace.tasks.load(owner), prepared=worktree.prepared)
        worktree = note_worktree(workspace, owner, stage="set_up")
    workspace.record(owner, "Finish the set-up", set_up_passed)
    if worktree.stage == "set_up":
        restore_change(inside, workspace.family(owner), worktree)
        note_worktree(workspace, owner, stage="ready")
    return inside


@contextmanager
def _noting_what_it_writes(inside: Workspace, owner: str, worktree: Worktree) -> Iterator[None]:
    """Such as a lock file, or a copied file that the base does not ignore yet.

    It is no part of the change, and no work to keep the worktree for.
    """
    copies = (inside.checkout.repo.root / task_worktrees.INCLUDE_FILE).is_file()
    if not (worktree.prepared and (copies or inside.config.values.worktree.setup)):
        yield
        return
    before = changed_since(inside, worktree.commit) if worktree.set_up_failed else {}
    failed = True
    try:
        yield
        failed = False
    finally:
        after = changed_since(inside, worktree.commit)
        written = {path: now for path, now in after.items() if before.get(path, ()) != now}
        note_worktree(inside, owner, set_up_files=worktree.set_up_files | written, set_up_failed=failed)


def set_up(inside: Workspace, task: Task, *, prepared: bool) -> None:
    """On the bare base. Without `prepared` nothing is copied or run, as befits somebody else's commit."""
    checkout, root = inside.checkout.repo, inside.repo.root
    task_worktrees.fill_submodules(checkout.root, root, may_fetch=prepared)
    if not prepared:
        return
    inside.config.require("worktree.setup")
    if files := task_worktrees.included_files(checkout):
        with _showing(inside, task, f"Copy {counted(len(files), 'ignored file')}"):
            copy_included(checkout.root, root, files)
    if not (commands := inside.config.values.worktree.setup):
        return
    with only_its_own_environments(root):
        for command in commands:
            with _showing(inside, task, f"$ {command}") as stop:
                _run(inside, task, command, stop)


@contextmanager
def _showing(workspace: Workspace, task: Task, doing: str) -> Iterator[threading.Event]:
    """Around work outside an operation, for `status` to show. `cancel` and Ctrl+C set the event."""
    stop = threading.Event()

    def notice_a_stop() -> None:
        if workspace.interrupted.is_set() or workspace.claims.is_cancelled(root_id(task.id)):
            stop.set()

    workspace.announce(task.id, doing)
    save_activity(workspace, task.id, Activity(SET_UP, one_line(portable_message(workspace, doing))))
    try:
        with ticking(notice_a_stop):
            yield stop
    finally:
        clear_activity(workspace, task.id, SET_UP)
    if stop.is_set():
        raise interrupted(task)


def interrupted(task: Task) -> RoleMuxError:
    message = f"Interrupted. `rolemux status {task.id}` shows where the task stands."
    return RoleMuxError("INTERRUPTED", message, exit_code=EXIT_FAILED, retryable=True)


def _run(inside: Workspace, task: Task, command: str, stop: threading.Event) -> None:
    root, scratch = inside.repo.root, inside.folder(task.id) / SET_UP
    scratch.mkdir(exist_ok=True)
    timeout = task.settings.check_timeout_seconds
    with tempfile.TemporaryDirectory(dir=scratch) as programs:
        env = for_set_up(worker_env(), root, Path(programs))
        done = run_shell(command, cwd=root, timeout=timeout, stop=stop, scratch=scratch, env=env)
    if done.exit_code and not stop.is_set():
        ending = f"timed out after {timeout} seconds" if done.timed_out else f"exited with {done.exit_code}"
        cause = f"The set-up command `{one_line(command)}` {ending}, so no model was called."
        raise SetUpFailed(cause, without_credentials(inside, done.output))
