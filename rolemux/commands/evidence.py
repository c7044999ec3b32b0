"""`evidence`: whether a change's tests would have noticed its absence, for a task or any commits."""

from collections.abc import Sequence

import click
from msgspec import Struct

from rolemux.commands.terminal.options import complete_task_id, task_meant
from rolemux.commands.terminal.output import reports, wants_json
from rolemux.commands.terminal.printing import say, wrapped
from rolemux.engine.gathering import Inputs, gather
from rolemux.engine.recovery import claimed
from rolemux.engine.testbeds import standing_in_for_a_task
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import afters, befores
from rolemux.gitstore.commits import is_ancestor
from rolemux.gitstore.revisions import has_other_authors, is_on_a_local_branch, span_of
from rolemux.gitstore.trees import edit_tree, has_tree, tree_of
from rolemux.outcome import Advisory, Outcome
from rolemux.process.child import Stopped
from rolemux.process.signals import stopping_on_signals
from rolemux.tasks.evidence import DEFAULT_SECONDS, MOST_NAMES, Evidence, sentences
from rolemux.tasks.standing import about
from rolemux.tasks.task import Task
from rolemux.text import counted, one_line
from rolemux.tree.recorded import began_on, recorded_change
from rolemux.workspace.privacy import shell_commands
from rolemux.workspace.workspace import Workspace


class Tried(Struct, frozen=True):
    evidence: Evidence


def evidence_on_a_task(workspace: Workspace, task_id: str, checks: Sequence[str]) -> Outcome[Tried]:
    """Tries the change as it was last recorded. The record stays as it is."""
    repo, family = workspace.repo, workspace.family(task_id)
    task = family.member(task_id)
    if task.is_plan and family.integration:
        task = family.integration
    with claimed(workspace, task.id) as task:
        change = recorded_change(repo, family, task)
        if not change:
            raise RoleMuxError("NOTHING_TO_REVIEW", f"{task_id} has changed no file yet.")
        commit = began_on(workspace, family)
        around = tree_of(repo, commit)
        # The tree that was checked also holds the uncommitted edits on which the task began.
        for run in task.checks.runs[-1:]:
            if run.tree and run.head and has_tree(repo, run.tree):
                commit, around = run.head, run.tree
        old, new = edit_tree(repo, around, befores(change)), edit_tree(repo, around, afters(change))
        inputs = Inputs(commit, old, new, _checks(workspace, checks, task.all_checks))
        return Outcome(_tried(workspace, task, inputs), about(family.member(task_id)))


def evidence_on_commits(workspace: Workspace, typed: str, checks: Sequence[str]) -> Outcome[Tried]:
    repo = workspace.repo
    span = span_of(repo, typed, None)
    old, new = tree_of(repo, span.base), tree_of(repo, span.head)
    if old == new:
        message = f"{one_line(typed)} changes no file. Name a range, such as HEAD~3..HEAD."
        raise RoleMuxError("NOTHING_TO_REVIEW", message)
    inputs = Inputs(span.head, old, new, _checks(workspace, checks))
    is_own = is_on_a_local_branch(repo, span.head) and not has_other_authors(repo, span.head)
    is_own = is_own or is_ancestor(repo, span.head, repo.commit_id("HEAD"))
    with standing_in_for_a_task(workspace, "evidence", is_own=is_own) as owner:
        outcome = Outcome(_tried(workspace, owner, inputs))
    if is_own:
        return outcome
    message = "These commits may be somebody else's, so they ran without your dependencies and variables."
    return outcome.advising(Advisory("SOMEBODY_ELSES", message))


def _checks(workspace: Workspace, given: Sequence[str], of_the_task: Sequence[str] = ()) -> tuple[str, ...]:
    if of_the_task and not given:
        return tuple(of_the_task)
    if not given:
        workspace.config.require("checks")
    if commands := given or workspace.config.values.checks:
        return shell_commands(workspace, commands)
    message = "There are no checks. Give the command that runs the tests with --check, or run `rolemux init`."
    raise RoleMuxError("USAGE", message)


def _tried(workspace: Workspace, task: Task, inputs: Inputs) -> Tried:
    workspace.confinement().require_sandbox("A test")
    workspace.config.require("evidence.seconds")
    seconds = workspace.config.values.evidence.seconds or DEFAULT_SECONDS
    try:
        return Tried(gather(workspace, task, inputs, seconds, workspace.interrupted, with_hunks=True))
    except Stopped:
        raise RoleMuxError("INTERRUPTED", "Interrupted.", exit_code=EXIT_FAILED, retryable=True) from None


def _show(outcome: Outcome[Tried]) -> None:
    evidence = outcome.result.evidence
    for sentence in sentences(evidence, MOST_NAMES):
        say(wrapped(sentence))
    if evidence.unnoticed:
        say(f"{counted(len(evidence.unnoticed), 'hunk')} can be reverted with no check failing:")
        for place in evidence.unnoticed:
            say(f"  {one_line(place.path, 200)}:{place.line}")
    elif evidence.unnoticed is None:
        say(f"No hunk was tried, since {evidence.reason}.")
        return
    elif not evidence.untried_hunks:
        say("No hunk of the code can be reverted with the checks still passing.")
    if evidence.untried_hunks:
        say(f"{counted(evidence.untried_hunks, 'hunk')} could not be tried, since {evidence.reason}.")


@click.command("evidence")
@click.argument("target", metavar="[ID|RANGE]", required=False, shell_complete=complete_task_id)
@click.option("--check", multiple=True, metavar="CMD", help="Use this in place of the checks. Repeatable.")
@reports(_show, only=Tried)
def evidence_command(target: str | None, check: tuple[str, ...]) -> Outcome[Tried]:
    """Try whether a change's tests would notice its absence.

    Runs the new tests on the old code and the old tests on the new code, then reverts each hunk. RANGE is a
    commit, a branch or A..B. No model is called.
    """
    workspace = Workspace.here()
    if not wants_json():
        workspace.announce = lambda task_id, line: say(line, dim=True, err=True)
    with stopping_on_signals(workspace.interrupted):
        if target is not None and _names_commits(workspace, target):
            return evidence_on_commits(workspace, target, check)
        return evidence_on_a_task(workspace, task_meant(target), check)


def _names_commits(workspace: Workspace, typed: str) -> bool:
    """A task's whole id comes first, and the beginning of one last."""
    if typed in workspace.tasks.ids():
        return False
    return ".." in typed or workspace.repo.commit_id(typed) is not None
