"""`stats`."""

from itertools import groupby

import click

from rolemux.cli.output import reports, say, say_next, say_table
from rolemux.outcome import Advisory, Json, Outcome
from rolemux.text import counted, duration, one_line

_HEADER = ["ROLE, MODEL", "TASKS", "1ST PASS", "ROUNDS", "SENT BACK", "TIME", "TOKENS", "COST"]
_LEGEND = """\
1ST PASS: approved in the first review. SENT BACK: a person requested changes at the gate.
"of N" is the sample size. Time, tokens and cost are per task."""


def _row(profile: Json) -> list[object]:
    def rate(share: Json) -> str:
        return f"{share['rate']:.0%} of {share['sample']}" if share["sample"] else "-"

    tasks, rounds, cost = max(profile["tasks"], 1), profile["rounds"], profile["cost_usd"]
    return [
        "  " + one_line(f"{profile['provider']}/{profile['model']}", 60),
        profile["tasks"],
        rate(profile["first_pass"]),
        f"{rounds['mean']:.1f} of {rounds['sample']}" if rounds["sample"] else "-",
        rate(profile["gate_changes"]),
        duration(profile["seconds"] / tasks),
        round(profile["total_tokens"] / tasks),
        "-" if cost is None else f"${cost / tasks:.2f}",
    ]


def _show(outcome: Outcome) -> None:
    profiles = outcome.result["profiles"]
    if not profiles:
        say("No model has worked in this repository yet.")
        say_next('rolemux run "what to change"')
        return
    rows: list[list[object]] = []
    for role, holders in groupby(profiles, lambda profile: profile["role"]):
        rows += [[role.replace("_", "-"), *[""] * (len(_HEADER) - 1)], *map(_row, holders)]
    say_table(_HEADER, rows)
    say(_LEGEND, dim=True)
    if unreported := sum(profile["unreported_requests"] for profile in profiles):
        say(f"Tokens and cost leave out {counted(unreported, 'request')} that reported no usage.", dim=True)


@click.command("stats")
@reports(_show)
def stats_command() -> Outcome:
    """Compare how each model has done in each role here."""
    from rolemux.tasks.stats import profiles
    from rolemux.workflow.looking import families
    from rolemux.workflow.workspace import Workspace

    unreadable: list[Advisory] = []
    found = profiles(families(Workspace.here(), unreadable))
    return Outcome({"profiles": found}).advising(*dict.fromkeys(unreadable))
