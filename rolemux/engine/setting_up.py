"""Makes a task's worktree fit to work in: its files, what it borrows, and the project's set-up commands."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from msgspec.structs import replace

from rolemux.config.files import PROJECT_FILE_NAME
from rolemux.engine.branch_fixes import is_on_others_code
from rolemux.engine.confinement import run_in_sandbox
from rolemux.engine.standing import standing
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import task_worktrees
from rolemux.gitstore.default_branch import default_tips, paths_changed_since
from rolemux.outcome import Problem, Refused
from rolemux.process.ticking import ticking
from rolemux.sandbox.policy import CommandKind
from rolemux.tasks.access import asked_for_hosts
from rolemux.tasks.ids import root_id
from rolemux.tasks.rebasing import SETUP_FAILED, set_up_failed, set_up_passed
from rolemux.tasks.task import AUTHORING, Asking, Task
from rolemux.text import listed, one_line
from rolemux.tree.borrowing import borrow
from rolemux.tree.environments import only_its_own_environments
from rolemux.tree.leftovers import note_what_set_up_made
from rolemux.tree.place import require_trusted
from rolemux.tree.scratch import scratch_tree
from rolemux.tree.sync import syncing
from rolemux.tree.worktree import make_worktree, setting_up
from rolemux.workspace.activity import SET_UP, Activity, clear_activity, save_activity
from rolemux.workspace.grants import Grants, add_grants
from rolemux.workspace.privacy import portable_message, without_credentials
from rolemux.workspace.workspace import Workspace

_OUTPUT_SHOWN = 3000
_PROSE = (".md", ".rst")


class SetUpFailed(RoleMuxError):
    def __init__(self, cause: str, output: str, question: Asking | None = None) -> None:
        self.cause = cause
        self.question = question
        """For the person, if the sandbox kept the command from hosts that they could grant."""
        advice = "Mend it, or `worktree.setup` in your checkout's configuration, and try again."
        if question and question.needs:
            advice = f"To let it reach {listed(question.needs.hosts)}, add that to `sandbox.hosts`."
        message = "\n".join(filter(None, [cause, output.strip()[-_OUTPUT_SHOWN:], advice]))
        super().__init__(SETUP_FAILED, message, exit_code=EXIT_FAILED, retryable=True)


def open_worktree(
    workspace: Workspace, task: Task, begin: Callable[[Workspace], None] | None = None
) -> Workspace:
    """The task's worktree, built first if it is missing or half made. Raises SetUpFailed.

    `begin` is called as soon as the folder is there, for what can go on beside the set-up.
    """
    with syncing(workspace, task) as sync:
        make_worktree(sync)
        inside, worktree = sync.checkout.in_worktree(sync.folder), sync.line.worktree
        if begin:
            begin(inside)
        if worktree.stage != "ready":
            if worktree.prepared:
                inside.config.require("worktree.setup")
            with setting_up(sync, runs_commands=worktree.prepared and _runs_set_up(inside, task)):
                set_up(inside, task, prepared=worktree.prepared, may_be_large=worktree.may_be_large)
        elif worktree.prepared:
            _borrow(inside, task, may_be_large=worktree.may_be_large)  # The person may have installed more.
    note_what_set_up_made(inside.repo.root)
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
            if failure.question and family.root.phase in AUTHORING:
                workspace.record(owner, "Ask about set-up", partial(replace, state=failure.question))
                raise Refused(standing(workspace, task_id)) from None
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
    """Makes a worktree able to run the project.

    Without `prepared` nothing is borrowed or run, as befits somebody else's commit.
    """
    root = inside.repo.root
    may_fetch = prepared and not is_on_others_code(inside, task)
    task_worktrees.fill_submodules(inside.checkout.repo.root, root, may_fetch=may_fetch)
    if not prepared:
        return
    inside.config.require("worktree.setup")
    _borrow(inside, task, may_be_large=may_be_large, clean=clean)
    if not _runs_set_up(inside, task):
        return
    if is_as_the_default_branch(inside):
        _run_all(inside, task, "trusted_setup")
        return
    try:
        _run_all(inside, task, "setup")
    except SetUpFailed as failure:
        if clean or failure.question is None:
            raise
        _learn_the_usual_hosts(inside, task)
        _run_all(inside, task, "setup")


def _runs_set_up(inside: Workspace, task: Task) -> bool:
    """Set-up needs hosts, which somebody else's code does not get. Its tree borrows instead."""
    return bool(inside.config.values.worktree.setup) and not is_on_others_code(inside, task)


def is_as_the_default_branch(inside: Workspace) -> bool:
    """Any file but prose may be one of set-up's scripts, since a script can load whatever it likes."""
    for tip in default_tips(inside.checkout.repo):
        paths = paths_changed_since(inside.repo, tip)
        if paths is not None and all(path == PROJECT_FILE_NAME or path.endswith(_PROSE) for path in paths):
            return True
    return False


def _learn_the_usual_hosts(inside: Workspace, task: Task) -> None:
    """Sets up the default branch, so that nobody is asked about the hosts that the project always needs."""
    for tip in default_tips(inside.checkout.repo)[:1]:
        inside.announce(task.id, "Set up the default branch, to learn which hosts it needs")
        with scratch_tree(inside.checkout, task, tip) as default, suppress(SetUpFailed):
            set_up(default, task, prepared=True, may_be_large=True, clean=True)


def _run_all(inside: Workspace, task: Task, kind: CommandKind) -> None:
    with only_its_own_environments(inside.repo.root):
        for command in inside.config.values.worktree.setup:
            with _showing(inside, task, f"$ {command}") as stop:
                _run(inside, task, kind, command, stop)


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
            only_recognised=is_on_others_code(inside, task),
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


def _run(inside: Workspace, task: Task, kind: CommandKind, command: str, stop: threading.Event) -> None:
    done = run_in_sandbox(inside, task, kind, command, name=SET_UP, stop=stop)
    if kind == "trusted_setup" and done.reached_hosts:
        add_grants(inside.repo, Grants(setup_hosts=done.reached_hosts))
    if not done.exit_code or stop.is_set():
        return
    timeout = task.settings.check_timeout_seconds
    ending = f"timed out after {timeout} seconds" if done.timed_out else f"exited with {done.exit_code}"
    cause = f"The set-up command `{one_line(command)}` {ending}, so no model was called."
    question = asked_for_hosts(portable_message(inside, cause), done.refused_hosts)
    raise SetUpFailed(cause, without_credentials(inside, done.output), question)
