"""Makes a task's worktree fit to work in: its files, what it borrows, and the project's set-up commands."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from rolemux.engine.standing import standing
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import task_worktrees
from rolemux.outcome import Problem, Refused
from rolemux.process.environment import worker_env
from rolemux.process.folders import make_folder
from rolemux.process.shell import run_shell
from rolemux.process.ticking import ticking
from rolemux.process.worktree_env import for_set_up
from rolemux.tasks.ids import root_id
from rolemux.tasks.rebasing import SETUP_FAILED, set_up_failed, set_up_passed
from rolemux.tasks.task import Task
from rolemux.text import one_line
from rolemux.tree.borrowing import borrow
from rolemux.tree.environments import only_its_own_environments
from rolemux.tree.place import require_trusted
from rolemux.tree.sync import syncing
from rolemux.tree.worktree import make_worktree, setting_up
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


def open_worktree(workspace: Workspace, task: Task) -> Workspace:
    """The task's worktree, built first if it is missing or half made. Raises SetUpFailed."""
    with syncing(workspace, task) as sync:
        make_worktree(sync)
        inside, worktree = sync.checkout.in_worktree(sync.folder), sync.line.worktree
        if worktree.stage != "ready":
            if worktree.prepared:
                inside.config.require("worktree.setup")
            with setting_up(
                sync, runs_commands=worktree.prepared and bool(inside.config.values.worktree.setup)
            ):
                set_up(inside, task, prepared=worktree.prepared, may_be_large=worktree.may_be_large)
        elif worktree.prepared:
            _borrow(inside, task, may_be_large=worktree.may_be_large)  # The person may have installed more.
    return inside


def build_worktree(workspace: Workspace, task_id: str) -> Workspace:
    """The same for a command that runs no step, and so records itself how the set-up went."""
    family = workspace.family(task_id)
    owner = family.root.id
    with workspace.claim(owner):
        require_trusted(workspace, *family.members)
        try:
            inside = open_worktree(workspace, family.member(task_id))
        except SetUpFailed as failure:
            cause = portable_message(workspace, failure.cause)
            workspace.record(owner, f"Stop: {cause}", lambda task: set_up_failed(task, cause))
            problem = Problem(failure.code, failure.message, retryable=True)
            raise Refused(
                replace(standing(workspace, task_id), exit_code=EXIT_FAILED, error=problem)
            ) from None
        workspace.record(owner, "Finish the set-up", set_up_passed)
    return inside


def set_up(
    inside: Workspace, task: Task, *, prepared: bool, may_be_large: bool = False, clean: bool = False
) -> None:
    """Without `prepared` nothing is borrowed or run, as befits somebody else's commit."""
    root = inside.repo.root
    task_worktrees.fill_submodules(inside.checkout.repo.root, root, may_fetch=prepared)
    if not prepared:
        return
    inside.config.require("worktree.setup")
    _borrow(inside, task, may_be_large=may_be_large, clean=clean)
    if commands := inside.config.values.worktree.setup:
        with only_its_own_environments(root):
            for command in commands:
                with _showing(inside, task, f"$ {command}") as stop:
                    _run(inside, task, command, stop)


def _borrow(inside: Workspace, task: Task, *, may_be_large: bool, clean: bool = False) -> None:
    def show(doing: str) -> None:
        inside.announce(task.id, doing)
        save_activity(inside, task.id, Activity(SET_UP, one_line(portable_message(inside, doing))))

    try:
        borrow(
            inside.checkout.repo,
            inside.repo.root,
            may_be_large=may_be_large,
            show=show,
            only_included=bool(inside.config.values.worktree.setup),
            clean=clean,
        )
    finally:
        clear_activity(inside, task.id, SET_UP)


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
    make_folder(scratch)
    timeout = task.settings.check_timeout_seconds
    with tempfile.TemporaryDirectory(dir=scratch) as programs:
        env = for_set_up(worker_env(), root, Path(programs))
        done = run_shell(command, cwd=root, timeout=timeout, stop=stop, scratch=scratch, env=env)
    if done.exit_code and not stop.is_set():
        ending = f"timed out after {timeout} seconds" if done.timed_out else f"exited with {done.exit_code}"
        cause = f"The set-up command `{one_line(command)}` {ending}, so no model was called."
        raise SetUpFailed(cause, without_credentials(inside, done.output))
