"""`replay`: compares implementers on the repository's own past commits."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from rolemux.commands.terminal.options import confirmation, confirmed_option
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table, wrapped
from rolemux.commands.terminal.role_flags import Models, role_options
from rolemux.commands.terminal.working import wait_on_limit_option, working
from rolemux.config.disk import replace_text
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.outcome import Outcome
from rolemux.process.child import Stopped
from rolemux.providers.registry import check_provider_name
from rolemux.replay import report as words
from rolemux.replay.benches import benches_of
from rolemux.replay.mining import mine
from rolemux.replay.page import page_of
from rolemux.replay.records import Replay
from rolemux.replay.report import Report, report_of
from rolemux.replay.running import Runner, config_for, require_models
from rolemux.replay.store import find_replay, replaying, save_replay
from rolemux.tasks.ids import chosen_id
from rolemux.tasks.roles import Profile
from rolemux.text import counted, duration, one_line
from rolemux.workspace.privacy import lacks_its_secret, shell_commands, without_credentials
from rolemux.workspace.workspace import Workspace

_USUAL_TASKS = 20


def find_tasks(workspace: Workspace, replay_id: str, checks: Sequence[str], wanted: int) -> Replay:
    """A replay that has its tasks and no implementer yet. No model is called."""
    checks = _checks(workspace, checks)
    try:
        with benches_of(workspace) as benches:
            found = mine(benches, checks, wanted)
    except Stopped:
        message = "Interrupted. The same command goes on from the commits that were tried."
        raise RoleMuxError("INTERRUPTED", message, exit_code=EXIT_FAILED, retryable=True) from None
    return Replay(
        id=replay_id, suite=found.suite, tasks=found.tasks, tasks_wanted=wanted, left_out=found.left_out
    )


def carry_on(workspace: Workspace, replay: Replay, *, may_sleep: bool) -> Outcome[Report]:
    """Does what is left of a replay that the person has agreed to."""
    command = f"rolemux replay --id {replay.id}"
    save_replay(workspace.repo, replay)
    workspace.announce("replay", f"If this stops, `{command}` carries on.")
    with benches_of(workspace) as benches:
        problem = Runner(benches, replay, may_sleep=may_sleep).run()
    if problem is None:
        return Outcome(report_of(replay))
    left = f"It has no score yet for {counted(replay.attempts_left, 'attempt')}. `{command}` carries on."
    problem = replace(problem, message=f"{problem.message}\n{left}")
    return Outcome(report_of(replay), exit_code=EXIT_FAILED, error=problem)


def _new_replay(
    replay_id: str, named: list[Profile], reviewer: Profile | None, checks: Sequence[str], wanted: int
) -> Replay:
    with working() as workspace:
        implementers = _implementers(workspace, named, reviewer)
        _require_roles(workspace, implementers, reviewer)
        replay = find_tasks(workspace, replay_id, checks, wanted)
    if not replay.tasks:
        reasons = "; ".join(words.left_out_lines(replay.left_out))
        raise RoleMuxError("NO_TASKS", f"No past commit can be replayed. Left out: {reasons}.")
    return replace(replay, implementers=implementers, reviewer=reviewer)


def _as_stored(workspace: Workspace, checks: Sequence[str]) -> tuple[str, ...]:
    """The checks without their keys, which the clone keeps apart."""
    return shell_commands(workspace, filter(str.strip, checks))


def _require_the_keys(workspace: Workspace, replay: Replay) -> None:
    """A clone forgets the keys that no task needs."""
    _as_stored(workspace, workspace.config.values.checks)
    for check in replay.suite.checks:
        if lacks_its_secret(workspace, check):
            message = f"The key in `{one_line(check, 200)}` is no longer kept. Give that --check again."
            raise RoleMuxError("SECRET_MISSING", message)


def _checks(workspace: Workspace, typed: Sequence[str]) -> tuple[str, ...]:
    workspace.config.require("checks", "evidence.tests", "check_timeout_seconds")
    checks = _as_stored(workspace, [*typed, *workspace.config.values.checks])
    if not checks:
        message = "A replay needs the command that runs the tests. Give --check CMD, or run `rolemux init`."
        raise RoleMuxError("USAGE", message)
    workspace.confinement().require_sandbox("A past commit's tests")
    return checks


def _implementers(workspace: Workspace, named: list[Profile], reviewer: Profile | None) -> list[Profile]:
    """The named ones, each with the effort that is configured for it, or else the configured one."""
    if len({each.label for each in named}) < len(named):
        raise RoleMuxError("USAGE", "The same --implementer is given twice. Name each model once.")
    if not named:
        workspace.config.require_role("implementer")
        if usual := workspace.config.profile("implementer"):
            return [usual]
        raise RoleMuxError("BAD_CONFIG", "No implementer is configured. Name one with --implementer P/M.")
    profiles = []
    for each in named:
        check_provider_name(each.provider, workspace.config, where="In --implementer, ")
        profiles.append(config_for(workspace, each, reviewer).profile("implementer") or each)
    return profiles


def _require_roles(workspace: Workspace, implementers: list[Profile], reviewer: Profile | None) -> None:
    choice = workspace.confinement()
    choice.require_sandbox("A replay")
    if not (choice.for_commands and choice.for_commands.confines):
        message = (
            'Only the sandbox keeps a model from reading the answers. Remove `mode = "off"` from [sandbox].'
        )
        raise RoleMuxError("NO_SANDBOX", message)
    require_models(workspace, implementers, reviewer)


def _size_of(workspace: Workspace, replay: Replay) -> str:
    """What the person is asked to agree to."""
    values, attempts = workspace.config.values, replay.attempts_left
    requests = sum(not replay.request(task).is_settled for task in replay.tasks)
    turns = requests + attempts * (2 + len(values.panel))
    labels = ", ".join(each.label for each in replay.implementers)
    cap = "No task_max_tokens is set to cap it."
    if values.task_max_tokens:
        cap = f"It stops at {values.task_max_tokens:,} tokens in all (task_max_tokens)."
    return wrapped(
        f"This replays {counted(len(replay.fair_tasks), 'past commit')} with {labels}. It takes about "
        f"{counted(turns, 'turn')}: {counted(requests, 'request')} by the planner, and "
        f"{counted(attempts, 'attempt')} with a review. Each fix adds more. {cap}"
    )


def _require_the_same(
    replay: Replay, named: list[Profile], reviewer: Profile | None, checks: Sequence[str], wanted: int | None
) -> None:
    """The command that started a replay may be repeated, but no other may change it."""
    labels = {each.label for each in replay.implementers}
    differs = {
        "--implementer": named and {each.label for each in named} != labels,
        "--reviewer": reviewer and reviewer != replay.reviewer,
        "--check": not set(checks) <= set(replay.suite.checks),
        "--tasks": wanted and wanted != replay.tasks_wanted,
    }
    for flag, is_different in differs.items():
        if is_different:
            message = (
                f"The replay {replay.id} began with another {flag}. Leave that out, or choose another --id."
            )
            raise RoleMuxError("USAGE", message)


def _with_page(workspace: Workspace, outcome: Outcome[Report], page: Path | None) -> Outcome[Report]:
    if page:
        replace_text(page, without_credentials(workspace, page_of(outcome.result)))
    return outcome


def _show(outcome: Outcome[Report]) -> None:
    report = outcome.result
    if report.status == "found":
        _show_tasks(report)
        return
    header = ["Implementer", "Solved", "95% interval", "First draft", "Tokens", "Cost", "Time"]
    rows = []
    for score in report.profiles:
        solved = [f"{score.solved}/{score.sample}", words.share_and_interval(score), score.solved_first_draft]
        spent = [score.total_tokens, words.dollars(score), duration(score.seconds)]
        rows.append([score.implementer, *solved, *spent])
    say_table(header, rows)
    say()
    for sentence in words.conclusions(report):
        say(wrapped(sentence))
    say(wrapped(_left_out(report)), dim=True)
    say(f"Each task and its request: rolemux replay --id {report.id} --dry-run --html FILE", dim=True)
    if report.configure_command:
        say_next(report.configure_command)


def _show_tasks(report: Report) -> None:
    width = max(shutil.get_terminal_size().columns - 25, 30)
    if report.tasks:
        rows = [[task.commit[:8], task.hidden_tests, one_line(task.subject, width)] for task in report.tasks]
        say_table(["Commit", "Hidden tests", "Subject"], rows)
    say(wrapped(f"{counted(len(report.tasks), 'commit')} can be replayed. {_left_out(report)}"))


def _left_out(report: Report) -> str:
    if not report.left_out:
        return "No commit was left out."
    return f"Left out: {'; '.join(words.left_out_lines(report.left_out))}."


@click.command("replay")
@role_options("implementer", "reviewer", races=True)
@click.option("--tasks", "wanted", type=click.IntRange(min=1), metavar="N", help="How many; by default 20.")
@click.option("--check", multiple=True, metavar="CMD", help="A command that runs the tests. Repeatable.")
@click.option("--dry-run", is_flag=True, help="Only find the tasks, or show --id. No model is called.")
@click.option("--id", "replay_id", metavar="ID", help="Name the replay, or carry on or show that one.")
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE",
    help="Also write the report as one page.",
)
@wait_on_limit_option
@confirmed_option
@reports(_show, only=Report)
def replay_command(
    models: Models,
    rivals: list[Profile],
    wanted: int | None,
    check: tuple[str, ...],
    dry_run: bool,
    replay_id: str | None,
    page: Path | None,
    wait_on_limit: bool,
    human_confirmed: bool,
) -> Outcome[Report]:
    """Compare implementers on this repository's past commits.

    Each does past commits again from a request, and the commits' own tests score the work.
    """
    if page and not page.absolute().parent.is_dir():
        raise click.UsageError(f"--html: the folder {page.parent} does not exist.")
    named, reviewer = rivals, models.get("reviewer")
    if "implementer" in models and not rivals:
        named = [models["implementer"]]
    replay_id = f"replay-{os.urandom(3).hex()}" if replay_id is None else chosen_id(replay_id)
    here = Workspace.here()
    if here.repo.mark:
        raise RoleMuxError("USAGE", "This is a task's worktree. Run `rolemux replay` in your own checkout.")
    if dry_run and (stored := find_replay(here.repo, replay_id)):  # It may be running.
        _require_the_same(stored, named, reviewer, _as_stored(here, check), wanted)
        return _with_page(here, Outcome(report_of(stored)), page)
    with replaying(here.repo):
        if dry_run:
            with working() as workspace:
                replay = find_tasks(workspace, "", check, wanted or _USUAL_TASKS)
        elif stored := find_replay(here.repo, replay_id):
            replay = stored
            _require_the_same(replay, named, reviewer, _as_stored(here, check), wanted)
            if replay.attempts_left:
                _require_the_keys(here, replay)
                _require_roles(here, replay.implementers, replay.reviewer)
        else:
            replay = _new_replay(replay_id, named, reviewer, check, wanted or _USUAL_TASKS)
        outcome = Outcome(report_of(replay))
        if replay.attempts_left:
            confirmation(human_confirmed)(_size_of(here, replay))
            with working() as workspace:
                outcome = carry_on(workspace, replay, may_sleep=wait_on_limit)
    return _with_page(here, outcome, page)
