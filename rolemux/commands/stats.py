"""`stats`: how each model has done in each role here."""

from collections.abc import Callable
from itertools import groupby

import click
from msgspec import Struct

from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.stats import ModelStats, Rate, profiles
from rolemux.text import counted, duration, one_line
from rolemux.workspace.workspace import Workspace


class Stats(Struct, frozen=True):
    profiles: list[ModelStats]


def stats(workspace: Workspace) -> Outcome[Stats]:
    unreadable: list[Advisory] = []
    found = profiles(workspace.families(unreadable))
    return Outcome(Stats(found)).advising(*unreadable)


_LEGEND = """\
FIRST PASS: approved in the first review. SENT BACK: a person requested changes
at the gate. "of N" is the sample size."""
_RACES = "These are counts, and no ranking: a few races can go either way by chance."
_EVIDENCE = """\
Changes by what their new tests did on the old code, and those that broke an
old test."""


def _outcomes(profile: ModelStats) -> dict[str, object]:
    def rate(share: Rate) -> str:
        return f"{share.rate:.0%} of {share.sample}" if share.sample else "-"

    rounds = profile.rounds
    return {
        "TASKS": profile.tasks,
        "FIRST PASS": rate(profile.first_pass),
        "ROUNDS": f"{rounds.mean:.1f} of {rounds.sample}" if rounds.sample else "-",
        "SENT BACK": rate(profile.gate_changes),
    }


def _evidence(profile: ModelStats) -> dict[str, object]:
    new = profile.new_tests
    return {
        "FAIL BEFORE": new.get("fail_before", 0),
        "NO LOAD": new.get("cannot_load_before", 0),
        "PASS BEFORE": new.get("pass_before", 0),
        "NO TEST": new.get("none", 0),
        "BROKE OLD": profile.old_tests.get("fail", 0),
    }


def _costs(profile: ModelStats) -> dict[str, object]:
    tasks, cost = max(profile.tasks, 1), profile.cost_usd
    return {
        "TIME/TASK": duration(profile.seconds / tasks),
        "TOKENS/TASK": round(profile.total_tokens / tasks),
        "COST/TASK": "-" if cost is None else f"${cost / tasks:.2f}",
    }


def _say_by_role(profiles: list[ModelStats], columns: Callable[[ModelStats], dict[str, object]]) -> None:
    header = list(columns(profiles[0]))
    rows: list[list[object]] = []
    for role, holders in groupby(profiles, lambda profile: profile.role):
        rows.append([role.replace("_", "-"), *[""] * len(header)])
        rows += [[f"  {each.provider}/{one_line(each.model)}", *columns(each).values()] for each in holders]
    say_table(["ROLE, MODEL", *header], rows)


def _show(outcome: Outcome[Stats]) -> None:
    profiles = outcome.result.profiles
    if not profiles:
        say("No model has worked in this repository yet.")
        say_next('rolemux run "what to change"')
        return
    _say_by_role(profiles, _outcomes)
    say(f"{_LEGEND}\n", dim=True)
    if racers := [profile for profile in profiles if profile.wins or profile.losses]:
        _say_by_role(racers, lambda each: {"RACES WON": f"{each.wins} of {each.wins + each.losses}"})
        say(f"{_RACES}\n", dim=True)
    if tried := [profile for profile in profiles if profile.new_tests]:
        _say_by_role(tried, _evidence)
        say(f"{_EVIDENCE}\n", dim=True)
    _say_by_role(profiles, _costs)
    if unreported := sum(profile.unreported_requests for profile in profiles):
        say(f"Tokens and cost leave out {counted(unreported, 'request')} that reported no usage.", dim=True)


@click.command("stats")
@reports(_show, read_only=True)
def stats_command() -> Outcome[Stats]:
    """Compare how each model has done in each role here."""
    return stats(Workspace.here())
