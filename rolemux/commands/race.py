"""`compare` and `pick`."""

import click

from rolemux.commands.driving import drive_to_a_stop
from rolemux.commands.terminal.options import confirmation, confirmed_option, detach_option, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_table
from rolemux.commands.terminal.working import working
from rolemux.outcome import Outcome
from rolemux.race.picking import Candidate, RaceComparison, compare, record_pick
from rolemux.tasks.standing import Standing
from rolemux.text import duration, one_line
from rolemux.workspace.workspace import Workspace


def _checks(candidate: Candidate) -> str:
    if candidate.result == "passed":
        return "passed" if candidate.checks else "none"
    return "failed" if candidate.result == "failed_checks" else candidate.result


def _show(outcome: Outcome[RaceComparison]) -> None:
    race, name = outcome.result, outcome.about.id
    rows = [
        [
            f"{each.label}{' won' if each.label == race.winner else ''}",
            one_line(each.implementer, 32),
            _checks(each),
            len(each.changed_files),
            f"+{each.added:,} -{each.removed:,}",
            each.total_tokens,
            duration(each.seconds),
        ]
        for each in race.candidates
    ]
    say_table(["", "IMPLEMENTER", "CHECKS", "FILES", "LINES", "TOKENS", "TIME"], rows)
    say()
    for each in race.candidates:
        if each.problem:
            say(f"{each.label}: {one_line(each.problem, 300)}")
    if race.judges_choice:
        say(f"The judge chose {race.judges_choice}: {race.summary}")
    if race.chosen_by == "checks":
        say(f"Only {race.winner} passed, so no judge was called.")
    if race.chosen_by == "person":
        say(f"A person picked {race.winner}.")
    say(
        f"`rolemux diff {name}--LABEL` shows a candidate, and `rolemux pick {name} LABEL` takes it.", dim=True
    )


@click.command("compare")
@task_argument()
@reports(_show)  # Not for workers: it would tell a judge the models.
def compare_command(task_id: str) -> Outcome[RaceComparison]:
    """Show a race's candidates side by side."""
    return compare(Workspace.here(), task_id)


@click.command("pick")
@task_argument(before_another=True)
@click.argument("label")
@confirmed_option
@detach_option
@reports()
def pick_command(task_id: str, label: str, human_confirmed: bool, detach: bool) -> Outcome[Standing]:
    """Overrule a race's judge, and have that candidate reviewed."""
    with working() as workspace:
        root = record_pick(workspace, task_id, label, confirmation(human_confirmed))
        with workspace.claim(root.id):
            return drive_to_a_stop(workspace, root.id, "pick", detach=detach)
