"""One implementer's attempt at a task: the usual checks and review with nobody to ask, and then its score."""

from functools import partial

from msgspec.structs import replace

from rolemux.engine.driver import check_review_and_fix
from rolemux.engine.scheduler import chain, take_step
from rolemux.errors import RoleMuxError
from rolemux.evidence.versions import split_change
from rolemux.gitstore.changes import afters, read_change
from rolemux.gitstore.lone_commits import copy_objects
from rolemux.gitstore.trees import edit_tree, tree_of
from rolemux.replay.benches import Benches
from rolemux.replay.commits import split_commit
from rolemux.replay.records import Attempt, PastTask, Suite
from rolemux.replay.testing import testing_on
from rolemux.tasks.authoring import with_guidance
from rolemux.tasks.next_step import next_step
from rolemux.tasks.steps import can_resume, for_answer
from rolemux.tasks.task import Guidance, Task
from rolemux.tasks.turns import without_halt
from rolemux.text import one_line
from rolemux.workspace.workspace import Workspace

_NOBODY_ANSWERS = (
    "Nobody can answer or grant anything in this task. Decide for yourself, and finish the work."
)
_MOST_ANSWERS = 2
_MORE_TIME = Guidance("note", "A turn ran out of time. Go on from where it stopped.")
# Another try would meet these again.
_FAULTS_OF_THE_CHANGE = ("TOO_LARGE", "CHANGE_TOO_LARGE", "FILES_KEEP_CHANGING", "HEAD_MOVED")


def work_on(bench: Workspace, task_id: str) -> None:
    """Drives the task until its review passes, it has lost, or something else stops it."""
    while not has_ended(task := bench.tasks.load(task_id)):
        if task.question:
            answer = partial(for_answer, answer=_NOBODY_ANSWERS, of_plan=False)
            bench.record(task_id, "Answer that nobody is there", answer)
        elif _ran_out_of_time(task):
            bench.record(task_id, "Give the turn more time", _with_more_time)
        elif next_step(task).fresh_session:
            take_step(bench, task_id, "retry", check_review_and_fix, chained=True, fresh_session=True)
            if bench.tasks.load(task_id).halt:
                return
        chain(bench, task_id, check_review_and_fix)
        task = bench.tasks.load(task_id)
        if not task.question and (not _ran_out_of_time(task) or _MORE_TIME in task.guidance):
            return


def _ran_out_of_time(task: Task) -> bool:
    return task.halt is not None and task.halt.limit == "timeout_seconds"


def _with_more_time(task: Task) -> Task:
    return with_guidance(without_halt(task), _MORE_TIME)


def has_ended(task: Task) -> bool:
    """Whether the attempt is ready for its score. A provider's trouble or the replay's cap is no loss."""
    if task.question:
        return sum(each.kind == "answer" for each in task.guidance) >= _MOST_ANSWERS
    halt = task.halt
    if halt is None:
        return task.open_gate is not None
    if halt.limit == "task_max_tokens":
        return False
    if _ran_out_of_time(task):
        # A provider may stall once, and a model that has never answered was not at work.
        return _MORE_TIME in task.guidance and task.usage(halt.role).agent_turns > 0
    is_own_fault = halt.role == "implementer" and halt.code == "BAD_REPLY"
    return is_own_fault or halt.code in _FAULTS_OF_THE_CHANGE or not can_resume(task)


def attempt_in(bench: Workspace, task: Task) -> Attempt:
    """Where the attempt stands, before any score."""
    ending = f"It asks: {task.question}" if task.question else ""
    if task.halt:
        ending = task.halt.message.partition(" `rolemux ")[0]  # No command reaches a task on a bench.
    used = [row.usage for row in task.agents.spending]
    spenders = [each.tokens for each in used if each.agent_turns or each.tokens.total_tokens]
    return Attempt(
        stage="ended" if has_ended(task) else "open",
        ending=one_line(ending, 200),
        usage=task.usage(),
        first_draft_usage=_first_draft(bench, task).usage(),
        is_priced=all(tokens.cost_usd is not None for tokens in spenders),
    )


def _first_draft(bench: Workspace, task: Task) -> Task:
    """The task just before a reviewer was first asked. Without a review, its change is all first draft."""
    before = task
    for state in bench.tasks.states(task.id):
        if any(row.role != "implementer" for row in state.agents.spending):
            return replace(before, work=state.work)
        before = state
    return task


def score(benches: Benches, bench: Workspace, task: Task, past: PastTask, suite: Suite) -> tuple[bool, bool]:
    """Whether the first draft and the final change pass the commit's tests, which stay on the bench.

    A busy or changed machine is no loss: code has failed only if it fails twice, and the commit then passes.
    """
    source, globs = benches.workspace.repo, benches.workspace.config.values.evidence.tests
    start = tree_of(bench.repo, task.work.base_commit)
    # Only the tests are copied: the attempt's code is about to run, and could look for the answer.
    with source.only_looking():
        tests = split_commit(benches.workspace, past.parent, past.commit, suite.checks).new_tests_on_old_code
        copy_objects(source, bench.repo.git_dir, [tests, f"^{start}"])
    trees = []
    for state in (_first_draft(bench, task), task):
        written = edit_tree(bench.repo, start, afters(read_change(bench.repo, state.work.snapshot)))
        trees.append(split_change(bench.repo, written, tests, suite.checks, globs).new_tests_on_old_code)
    # An attempt that changed no code is the parent, on which the hidden tests have failed twice.
    changed = set(trees) - {tests}
    solved = {tree for tree in changed if _passes(benches, bench, tree, past, suite)}
    if solved != changed:
        _require_the_commit_to_pass(benches, past, suite)
    return trees[0] in solved, trees[1] in solved


def _passes(benches: Benches, bench: Workspace, tree: str, past: PastTask, suite: Suite) -> bool:
    """Whether one of two runs passes all of the task's tests."""
    wanted = {*past.hidden_tests, *past.old_tests}
    with testing_on(benches, bench) as tester:
        runs = (tester.run_suite(tree, suite) for _ in range(2))
        return any(wanted.issubset(run.named("passed")) for run in runs)


def _require_the_commit_to_pass(benches: Benches, past: PastTask, suite: Suite) -> None:
    try:
        benches.make("answer", past.commit)
        bench = benches.open("answer", benches.workspace.config, "replay")
        passes = _passes(benches, bench, benches.workspace.repo.tree_id(past.commit), past, suite)
    finally:
        benches.remove("answer")
    if not passes:
        message = (
            f"Commit {past.commit[:8]} itself now fails its tests, or takes over {suite.seconds} seconds, so "
            "they can judge no attempt. Wait until the machine is less busy, or put back the dependencies."
        )
        raise RoleMuxError("CHECK_FAILED", message, retryable=True)
