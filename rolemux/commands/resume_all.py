"""`resume --all`: carries on every worktree task that needs no person, then says what waits for one."""

from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from rolemux.commands.run import resume
from rolemux.engine.current import open_families
from rolemux.engine.standing import at_a_glance
from rolemux.errors import EXIT_FAILED
from rolemux.outcome import Advisory, Outcome, Problem, failure_of
from rolemux.process.child import Stopped
from rolemux.process.daemon import start_daemon
from rolemux.process.folders import make_folder
from rolemux.tasks.family import Family
from rolemux.tasks.standing import focus, succeeded
from rolemux.tasks.task import ReviewKind, UnitKind
from rolemux.tasks.unread_plans import passes_unread
from rolemux.tasks.wording import state_in_words
from rolemux.text import one_line
from rolemux.tree.place import has_worktree
from rolemux.workspace.places import Places
from rolemux.workspace.workspace import Workspace

_MOST_ASLEEP = 32
"""Each keeps three locks open, and macOS allows a process 256 open files."""


class Waiting(Struct, frozen=True):
    id: str
    title: str
    resumed: bool
    phase: str
    status: str
    state: str
    """The status in a person's words."""
    question: str
    failure: Problem | None
    retry_at: str | None
    next_action: str
    next_command: str | None
    hint: str | None


class Night(Struct, frozen=True):
    tasks: list[Waiting]
    log_path: str | None = None
    """Where a detached run writes its progress and its result."""


def resume_all(workspace: Workspace, *, wait_on_limit: bool = False) -> Outcome[Night]:
    """The oldest task first."""
    advisories: list[Advisory] = []
    families = _oldest_first(workspace, advisories)
    due = [family.root.id for family in families if _may_go_on(workspace, family)]
    most = workspace.config.values.max_parallel
    workspace.places = Places(most, due)
    with ThreadPoolExecutor(most + _MOST_ASLEEP) as pool:
        running = {name: pool.submit(_resumed, workspace, name, wait_on_limit) for name in due}
    endings = {name: ending for name, future in running.items() if (ending := future.result())}
    for name, ending in endings.items():
        advisories += [Advisory(each.code, f"{name}: {each.message}") for each in ending.advisories]
    now = workspace.families(advisories, *(each.root.id for each in families)) if families else ()
    rows = [_row(workspace, family, endings.get(family.root.id), advisories) for family in now]
    outcome = Outcome(Night(rows))
    if workspace.interrupted.is_set():
        stopped = Problem("INTERRUPTED", "Interrupted. `rolemux resume --all` goes on.", retryable=True)
        outcome = Outcome(Night(rows), None, EXIT_FAILED, stopped)
    return outcome.advising(*advisories)


def detach_all(workspace: Workspace, *, wait_on_limit: bool = False) -> Outcome[Night]:
    """Its rows are the tasks as they stand before the work begins."""
    advisories: list[Advisory] = []
    rows = [_row(workspace, family, None, advisories) for family in _oldest_first(workspace, advisories)]
    make_folder(workspace.repo.local_dir)
    file = workspace.repo.local_dir / "resume-all.log"
    with file.open("wb") as log:
        start_daemon("rolemux", "resume", "--all", *(["--wait-on-limit"] if wait_on_limit else []), log=log)
    return Outcome(Night(rows, str(file))).advising(*advisories)


def _oldest_first(workspace: Workspace, unreadable: list[Advisory]) -> list[Family]:
    return sorted(open_families(workspace, unreadable), key=lambda each: (each.root.created_at, each.root.id))


def _may_go_on(workspace: Workspace, family: Family) -> bool:
    """Edits at a gate are left alone too, since their author may mean to approve them."""
    if family.running or isinstance(family.root.kind, ReviewKind) or not has_worktree(workspace, family.root):
        return False
    task = focus(family, family.root)
    return passes_unread(task) or not (
        task.open_gate or (task.question and not isinstance(task.kind, UnitKind))
    )


def _resumed(workspace: Workspace, task_id: str, wait_on_limit: bool) -> Outcome[object] | None:
    try:
        workspace.places.take(task_id, workspace.interrupted)
        # A person may have decided or abandoned it while it waited for its place.
        if workspace.interrupted.is_set() or not _may_go_on(workspace, workspace.family(task_id)):
            return None
        return resume(workspace, task_id, wait_on_limit=wait_on_limit)
    except Stopped:
        return None
    except Exception as error:  # No task's trouble may end the others' night.
        return failure_of(error)
    finally:
        workspace.places.leave(task_id)


def _row(
    workspace: Workspace, family: Family, ending: Outcome[object] | None, trouble: list[Advisory]
) -> Waiting:
    root = family.root
    outcome = succeeded(at_a_glance(workspace, family, root.id, trouble))
    stands = outcome.result
    refusal = ending.error if ending and ending.task is None else None
    return Waiting(
        id=root.id,
        title=one_line(root.text[:400], 60),
        resumed=ending is not None,
        phase=outcome.about.phase,
        status=stands.status,
        state=state_in_words(outcome),
        question=stands.question,
        failure=refusal or stands.failure,
        retry_at=stands.retry_at,
        next_action=stands.next_action,
        next_command=stands.next_command,
        hint=stands.hint,
    )
