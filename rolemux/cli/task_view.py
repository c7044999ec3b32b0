"""How a control result reads on a terminal."""

from collections.abc import Iterator

import click

from rolemux.cli.output import say, say_lines, say_next, styled
from rolemux.highlighting import report_lines
from rolemux.outcome import Json, Outcome
from rolemux.tasks.ids import root_id, unit_name
from rolemux.text import counted, duration, listed

STATUS_COLOURS = {
    **dict.fromkeys(["approval_required", "needs_input", "review_needed"], "yellow"),
    **dict.fromkeys(["failed", "budget_exhausted", "no_progress", "exhausted"], "red"),
    **dict.fromkeys(["in_flight", "abandoned"], "blue"),
}


def show_task(outcome: Outcome) -> None:
    result, task = outcome.result, outcome.task
    status = "completed" if task["phase"] == "completed" else result["status"]
    colour = STATUS_COLOURS.get(status, "green")
    if outcome.error.get("code") == "CHANGES_REQUESTED" and status == "failed":
        status = "changes requested"
    rounds = f"round {result['review_round']} of {result['max_rounds'] or 'unlimited'}"
    about = f"  {result['review_kind']} review, {rounds}" if result["review_round"] else ""
    name = styled(result.get("task_id") or task["id"], bold=True)
    click.echo(f"{name}  {styled(status.replace('_', ' '), fg=colour)}{about}")
    for label, text in _facts(outcome):
        click.echo(f"  {styled(f'{label:<13}', dim=True)}" + styled(text).replace("\n", "\n" + " " * 15))
    show_findings(result.get("findings", []))
    _show_next(outcome)


def _facts(outcome: Outcome) -> Iterator[tuple[str, str]]:
    result = outcome.result
    problem = outcome.error or result.get("failure") or {}
    is_plain = result["status"] in ("approval_required", "needs_input", "in_flight")
    profiles = result.get("settings", {}).get("profiles", {})
    facts = {
        "task": result.get("text"),
        "summary": result.get("summary"),
        "models": "\n".join(f"{role}: {each['provider']}/{each['model']}" for role, each in profiles.items()),
        "checks": "\n".join(result.get("checks", ())),
        "problem": None if is_plain else problem.get("message"),
        "retry after": result.get("retry_at"),
        "question": result.get("question"),
        "scope": ", ".join(result.get("scope") or ()) or _count(result.get("scope_count"), "path"),
        "changed": listed(result.get("changed_files") or (), 12)
        or _count(result.get("changed_count"), "file"),
        "out of scope": listed(result.get("out_of_scope") or ()) if "approval_id" not in result else None,
        "failed check": result.get("failed_check"),
        "pull request": result.get("pull_request_url"),
    }
    yield from ((label, text) for label, text in facts.items() if text)
    for row in result.get("running") or ([result] if "elapsed_seconds" in result else []):
        unit = f"{unit_name(row['task_id'])} " if row.get("task_id") else ""
        doing = f"{unit.lstrip()}{row['role'].replace('_', '-')} for {duration(row['elapsed_seconds'])}"
        yield "running", f"{doing}: {row['last_activity']} ({duration(row['idle_seconds'])} ago)"


def _count(number: int | None, noun: str) -> str:
    return counted(number, noun) if number else ""


def show_findings(findings: list[Json]) -> None:
    """Each line starts with `path:line`, which terminals and editors make a link."""
    by_several = len({finding.get("reviewer") for finding in findings}) > 1
    for finding in findings:
        place = ":".join(str(finding[part]) for part in ("path", "line") if finding.get(part))
        severity = styled(finding["severity"], fg="yellow" if finding["severity"] == "minor" else "red")
        who = f", {finding.get('model') or finding['reviewer']}" if by_several else ""
        name = f"{finding.get('unit') or ''} {finding['id']}{who}".strip()
        message = styled(f"{finding['message']} [{name}]").replace("\n", "\n    ")
        click.echo(f"{styled(f'{place}: ', bold=True) if place else ''}{severity}: {message}")


def _show_next(outcome: Outcome) -> None:
    result, task_id = outcome.result, outcome.task["id"]
    if "approval_id" in result:
        say_next(f"rolemux approval show {task_id}")
    elif command := result.get("next_command") or result.get("hint"):
        say_next(command.removesuffix(" --json"))
    elif outcome.task["phase"] == "completed":
        say_next(f"rolemux commit {root_id(task_id)}")


def show_report(report: str) -> None:
    say_lines(report_lines(report))


def show_gate(outcome: Outcome) -> None:
    result = outcome.result
    if "approval_id" not in result:
        say("No gate is open.")
        show_task(outcome)
        return
    show_report(result["report"])
    respond = f"rolemux approval respond {outcome.task['id']} --gate {result['approval_id']} --decision"
    say("\nNext, one of:", bold=True)
    for choice in ("approve", "request_changes --feedback TEXT", "discuss"):
        say(f"  {respond} {choice}", fg="cyan")
