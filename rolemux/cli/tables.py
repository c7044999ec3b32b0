"""How lists, graphs, diffs, usage and budgets read on a terminal."""

import sys

import click

from rolemux.cli.output import say, say_lines, say_next, say_table, styled
from rolemux.highlighting import diff_lines
from rolemux.outcome import Json, Outcome
from rolemux.text import one_line


def show_list(outcome: Outcome) -> None:
    tasks = outcome.result["tasks"]
    if not tasks:
        say("No tasks yet.")
        say_next('rolemux run "what to change"')
        return
    rows = [[task["id"], task["status"], task["phase"], one_line(task["title"], 40)] for task in tasks]
    say_table(["TASK", "STATUS", "PHASE", "TITLE"], rows)
    unfinished = (task for task in tasks if task["phase"] not in ("completed", "abandoned", "approved"))
    if task := next(unfinished, None):
        say_next(f"rolemux status {task['id']}")


def show_log(outcome: Outcome) -> None:
    entries = outcome.result["entries"]
    rows = [[each["commit"][:8], each["at"][:19].replace("T", " "), each["subject"]] for each in entries]
    say_table(["COMMIT", "TIME (UTC)", "TRANSITION"], rows)
    say_next(f"rolemux status {outcome.task['id']}")


def show_diff(outcome: Outcome) -> None:
    patch: str = outcome.result["diff"]
    if not patch:
        say("No file has changed.", err=True)
    elif not sys.stdout.isatty():
        # Byte for byte, so that it can be piped to `git apply`.
        click.echo(patch.encode(errors="surrogateescape"), nl=False)
    else:
        say_lines(diff_lines(patch))


def show_usage(outcome: Outcome) -> None:
    counts = ("requests", "agent_turns", "tool_calls", "input_tokens", "cached_input_tokens", "output_tokens")

    def row(name: str, used: Json) -> list[object]:
        cost = "" if used["cost_usd"] is None else f"${used['cost_usd']:.2f}"
        return [name.replace("_", "-"), *(used[count] for count in counts), cost]

    totals = outcome.result["totals"]
    rows = [row(name, used) for name, used in (*outcome.result["roles"].items(), ("total", totals))]
    say_table(["ROLE", "REQUESTS", "TURNS", "TOOLS", "INPUT", "CACHED", "OUTPUT", "COST"], rows)
    if unreported := totals["unreported_requests"]:
        say(f"Requests that reported no usage, and are missing from the token counts: {unreported}")
    say_next(f"rolemux status {outcome.task['id']}")


def show_budget(outcome: Outcome) -> None:
    result = outcome.result

    def of(used: int, limit: int) -> str:
        return f"{used:,} of {limit:,}" if limit else f"{used:,}, no limit"

    per_call = ("max_tool_calls", "timeout_seconds", "max_output_bytes")
    rows = [
        [
            role.replace("_", "-"),
            of(each["used_turns"], each["max_turns"]),
            *(each[key] or "none" for key in per_call),
        ]
        for role, each in result["roles"].items()
    ]
    say_table(["ROLE", "TURNS", "TOOLS/CALL", "SECONDS/CALL", "BYTES/CALL"], rows)
    say(f"Tokens: {of(result['used_tokens'], result['task_max_tokens'])}")
    say(f"Review rounds: {of(result['review_round'], result['max_rounds'])}")
    say_next(f"rolemux status {outcome.task['id']}")


def show_graph(outcome: Outcome) -> None:
    result, plan_id = outcome.result, outcome.task["id"]
    click.echo(f"{styled(plan_id, bold=True)}  {result['complexity']}")
    units = {unit["id"]: unit for unit in result["units"]}
    rows = [
        [
            number,
            name,
            unit["status"],
            f"{unit['estimated_minutes']:g}",
            ", ".join(unit["depends_on"]),
            ", ".join(unit["scope"]),
        ]
        for number, wave in enumerate(result["waves"], 1)
        for name, unit in ((name, units[name]) for name in wave)
    ]
    say_table(["WAVE", "UNIT", "STATUS", "MIN", "AFTER", "SCOPE"], rows)
    say(f"Critical path: {' → '.join(result['critical_path'])}")
    for unit in (unit for unit in units.values() if "instructions" in unit):
        say(f"\n{unit['id']}: {unit['objective']}", bold=True)
        say(unit["instructions"])
        for name in ("context_files", "symbols", "acceptance", "generate", "checks"):
            if unit[name]:
                say(f"  {name.replace('_', ' ')}: {'; '.join(unit[name])}")
    ready = result["ready"]
    say_next(f"rolemux work start {plan_id} {ready[0]}" if ready else f"rolemux status {plan_id}")
