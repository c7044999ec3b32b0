"""Gathers the evidence on a change: beside a task's checks, or when a person asks for it."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from rolemux.config.disk import replace_text
from rolemux.engine.confinement import sandbox_for_commands
from rolemux.engine.operation import Operation
from rolemux.engine.running import show_checking
from rolemux.engine.setting_up import SetUpFailed
from rolemux.engine.testbeds import open_testbed
from rolemux.errors import RoleMuxError
from rolemux.evidence.hunks import Hunk, bisect, hunks_of, without_hunks
from rolemux.evidence.judging import judge, patience_after, without_running
from rolemux.evidence.results import Run
from rolemux.evidence.runs import Runs
from rolemux.evidence.versions import Versions, split_change
from rolemux.gitstore.changes import befores, read_change
from rolemux.gitstore.trees import edit_tree
from rolemux.process.child import Stopped
from rolemux.process.folders import make_folder
from rolemux.process.ticking import ticking
from rolemux.tasks.evidence import NOT_TRIED, Evidence, Names
from rolemux.tasks.ids import root_id
from rolemux.tasks.task import CandidateKind, CheckRun, Task
from rolemux.text import counted, duration, encodable, one_line
from rolemux.tree.leftovers import Contents
from rolemux.workspace.privacy import command_to_run, portable
from rolemux.workspace.workspace import Workspace

_LONGEST_NAME = 160
_RUNS_KEPT = 40
_BRIEF_SECONDS = 20


class Inputs(NamedTuple):
    commit: str | None
    """The one at which the scratch tree is set up."""
    old: str
    new: str
    checks: tuple[str, ...]
    passes: bool = False
    """Whether the result is used only if the checks pass on `new`, in the sandbox and on clean files."""


def gather(
    workspace: Workspace,
    task: Task,
    inputs: Inputs,
    seconds: int,
    stop: threading.Event,
    *,
    with_hunks: bool = False,
) -> Evidence:
    """For the holder of the task's claim. Whatever goes wrong is a reason in the result. Raises Stopped."""
    globs, versions = workspace.config.values.evidence.tests, None
    limited = replace(task, settings=replace(task.settings, check_timeout_seconds=seconds))
    try:
        versions = split_change(workspace.repo, inputs.old, inputs.new, inputs.checks, globs)
        if not seconds:
            return _portable(workspace, without_running(versions, "`evidence.seconds` is 0"))
        with ExitStack() as stack:
            testbed = cache(
                lambda: stack.enter_context(open_testbed(workspace, limited, inputs.commit, stop))
            )
            checks = [command_to_run(workspace, task.id, command) for command in inputs.checks]
            runs = Runs(testbed, checks, task.checks.generators, seconds, _known_runs(workspace, task))
            evidence = _try_tests(versions, runs, inputs.passes, partial(workspace.announce, task.id))
            if with_hunks:
                evidence = _try_hunks(workspace, task, versions, runs, evidence)
            _keep_runs(workspace, task, runs, evidence)
    except Exception as error:  # Even a fault of RoleMux's own, since evidence must never stop a task.
        if isinstance(error, Stopped) or stop.is_set() or workspace.interrupted.is_set():
            raise Stopped from None
        evidence = without_running(versions, "") if versions else NOT_TRIED
        evidence = replace(evidence, reason=_reason_for(error))
    return _portable(workspace, evidence)


def _reason_for(error: Exception) -> str:
    if isinstance(error, SetUpFailed):
        return "the set-up failed in a clean tree"
    if isinstance(error, RoleMuxError) and error.code == "NO_SANDBOX":
        return "there is no sandbox"
    return f"of an error ({one_line(str(error), 200)})"


def _try_tests(versions: Versions, runs: Runs, passes: bool, announce: Callable[[str], None]) -> Evidence:
    if not runs.testing:
        return without_running(versions, "every check is a linter")
    doing = {
        versions.old: "Try the old tests on the old code",
        versions.old_tests_on_new_code: "Try the old tests on the new code",
        versions.new_tests_on_old_code: "Try the new tests on the old code",
    }

    def run(tree: str, limit: float | None) -> Run:
        if runs.earlier(tree, versions.files):
            return runs.of_tests(tree, versions.files)
        if passes and tree == versions.new:
            # An unknown runner would run the whole suite, only to say what the checks say.
            for other in doing:
                twin = runs.earlier(other, versions.files)
                if twin and twin.passed and twin.is_whole_suite:
                    return twin
        if runs.seconds_left > 0:
            announce(f"{doing.get(tree, 'Try the new tests on the new code')} ({_time_left(runs)})")
        return runs.of_tests(tree, versions.files, limit)

    return judge(versions, run)


def _time_left(runs: Runs) -> str:
    return f"at most {duration(runs.seconds_left)} more"


def _try_hunks(workspace: Workspace, task: Task, versions: Versions, runs: Runs, found: Evidence) -> Evidence:
    hunks = hunks_of(workspace.repo, versions)
    if not hunks:
        return replace(found, unnoticed=())
    workspace.announce(task.id, f"Run the checks on the whole change ({_time_left(runs)})")
    whole = runs.of_checks(versions.new)
    if not whole.passed:
        reason = "the time ran out" if whole.timed_out else "the checks fail in a clean tree with the change"
        return replace(found, untried_hunks=len(hunks), reason=found.reason or reason)
    # The change's own tests are quick, and the likeliest to notice.
    own = runs.of_tests(versions.new, versions.files) if versions.files and runs.testing else None

    def is_noticed(group: Sequence[Hunk], settled: int) -> bool | None:
        first = f"{group[0].place.path}:{group[0].place.line}"
        progress = f"{settled} of {len(hunks)} settled, {_time_left(runs)}"
        workspace.announce(task.id, f"Revert {counted(len(group), 'hunk')} from {first} ({progress})")
        tree = without_hunks(workspace.repo, versions, group)
        run = None
        if own and own.tests and own.passed:
            run = runs.of_tests(tree, versions.files, patience_after(own))
        if run is None or run.passed:
            run = runs.of_checks(tree, patience_after(whole))
        if run.timed_out and runs.seconds_left <= 0:
            return None
        return not run.passed

    unnoticed, untried = bisect(hunks, is_noticed)
    reason = found.reason or ("the time ran out" if untried else "")
    places = tuple(hunk.place for hunk in unnoticed)
    return replace(found, unnoticed=places, untried_hunks=untried, reason=reason)


def _known_runs(workspace: Workspace, task: Task) -> dict[str, Run]:
    with suppress(OSError, ValueError):
        data = (workspace.folder(root_id(task.id)) / "test-runs.json").read_bytes()
        return msgspec.json.decode(data, type=dict[str, Run])
    return {}


def _keep_runs(workspace: Workspace, task: Task, runs: Runs, evidence: Evidence) -> None:
    """No failure of runs that showed nothing, since its cause may lie outside the files, and be mended."""
    if not runs.used:
        return
    is_unproven = "not_run" in (evidence.new_tests, evidence.old_tests)
    is_unproven |= bool(evidence.untried_hunks) and evidence.unnoticed is None
    earlier = [each for each in _known_runs(workspace, task).items() if each[0] not in runs.used]
    kept = dict(earlier[-_RUNS_KEPT:])
    for key, run in runs.used.items():
        if not run.timed_out and not (is_unproven and (run.exit_code or not run.passed)):
            kept[key] = replace(run, output="")
    folder = workspace.folder(root_id(task.id))
    make_folder(folder)
    with suppress(UnicodeEncodeError):
        replace_text(folder / "test-runs.json", msgspec.json.encode(kept).decode(), durable=False)


def _portable(workspace: Workspace, evidence: Evidence) -> Evidence:
    """A test's name is whatever its code makes it, and the record travels."""
    cleaned = {}
    for field, value in msgspec.structs.asdict(evidence).items():
        if isinstance(value, Names):
            first = (one_line(encodable(portable(workspace, name)), _LONGEST_NAME) for name in value.first)
            cleaned[field] = Names(value.count, tuple(first))
    return replace(evidence, reason=portable(workspace, evidence.reason), **cleaned)


class Gathering:
    """The evidence for the review that follows one run of a task's checks."""

    def __init__(self, operation: Operation, *, is_brief: bool) -> None:
        self._operation = operation
        self._seconds = operation.workspace.checkout.config.values.evidence.seconds
        if is_brief:
            self._seconds = min(self._seconds, _BRIEF_SECONDS)
        self._found: dict[str, Evidence] = {}
        """By the tree that was tried."""

    @contextmanager
    def beside_the_checks(self, contents: Contents) -> Iterator[threading.Event]:
        """Gathers meanwhile, unless the two could disturb each other. Set the event if the checks fail."""
        stop = threading.Event()
        if not (self._is_due() and self._is_isolated()):
            yield stop
            return

        def notice_a_stop() -> None:
            if self._operation.stop.is_set():
                stop.set()

        with ticking(notice_a_stop), ThreadPoolExecutor(1) as pool:
            is_clean = bool(contents.leftovers) or not contents.has_doubtful_output
            inputs, began = self._inputs(contents.base, contents.tree, is_clean), time.monotonic()
            gathered = pool.submit(self._gather, inputs, stop)
            try:
                yield stop
            except BaseException:
                stop.set()
                raise
            if not gathered.done():
                self._show_waiting(self._seconds - (time.monotonic() - began))
            with suppress(Stopped):
                gathered.result()

    def evidence(self, passed: CheckRun) -> Evidence | None:
        """On the files that have passed the checks. It is gathered now, unless it was beside them."""
        if not (passed.tree and self._is_due()):
            return None
        inputs = self._inputs(passed.head, passed.tree, passed.clean and passed.confined)
        if inputs.new not in self._found:
            self._show_waiting(self._seconds)
            with self._operation.neighbours.only_checker():
                self._gather(inputs, self._operation.stop)
        return self._found[inputs.new]

    def _show_waiting(self, seconds: float) -> None:
        doing = f"trying the tests without the change, for at most {duration(seconds)}"
        show_checking(self._operation, doing)

    def _gather(self, inputs: Inputs, stop: threading.Event) -> None:
        workspace, task = self._operation.workspace.checkout, self._operation.task
        self._found[inputs.new] = gather(workspace, task, inputs, self._seconds, stop)

    def _inputs(self, commit: str | None, tree: str, passes: bool) -> Inputs:
        repo, task = self._operation.workspace.repo, self._operation.task
        old = edit_tree(repo, tree, befores(read_change(repo, task.work.snapshot)))
        return Inputs(commit, old, tree, task.checks.commands, passes)

    def _is_due(self) -> bool:
        """Only before a final review, which that of a plan's only unit is too."""
        workspace, task = self._operation.workspace, self._operation.task
        if isinstance(task.kind, CandidateKind) or not task.checks.commands:
            return False
        return task.unit is None or len(workspace.family(task.id).plan.units) == 1

    def _is_isolated(self) -> bool:
        """Two runs that share a port, a database or a folder could fail each other."""
        workspace = self._operation.workspace
        sandbox = sandbox_for_commands(workspace, self._operation.task)
        if sandbox is None or sandbox.kind != "bubblewrap" or not workspace.confinement().confines_checks:
            return False
        return not (sandbox.network or sandbox.ports or sandbox.writable)
