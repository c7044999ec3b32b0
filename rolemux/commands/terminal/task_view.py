"""How a task's standing reads on a terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from rolemux.commands.terminal.printing import say_next, styled, wrapped
from rolemux.config.disk import shortened
from rolemux.outcome import Outcome
from rolemux.tasks.amendments import needs_lines
from rolemux.tasks.evidence import NOT_TRIED, sentences
from rolemux.tasks.ids import INTEGRATION, root_id, unit_name
from rolemux.tasks.inbox import persons_step
from rolemux.tasks.roles import dashed
from rolemux.tasks.standing import (
    STATE_COLOURS,
    FullStanding,
    OpenFinding,
    Progress,
    Standing,
    is_building,
    state_in_words,
    state_of,
)
from rolemux.tasks.wording import RESUME_ALL, command_line
from rolemux.text import counted, duration, listed

_MARGIN = 15


def show_task(outcome: Outcome[Standing]) -> None:
    result, task = outcome.result, outcome.about
    colour, state = STATE_COLOURS[state_of(outcome)], state_in_words(outcome)
    about = ""
    if result.review_round and not is_building(outcome):
        most = result.max_rounds or "unlimited"
        about = f"  {result.review_kind} review, round {result.review_round} of {most}"
    name = styled((result.task_id or task.id).removesuffix(f"--{INTEGRATION}"), bold=True)
    click.echo(f"{name}  {styled(state, fg=colour)}{about}")
    for label, text in _facts(outcome):
        if not text:
            continue
        click.echo(f"  {styled(f'{label:<13}', dim=True)}" + styled(text).replace("\n", "\n" + " " * _MARGIN))
    show_findings(result.findings)
    _show_next(outcome)


def _facts(outcome: Outcome[Standing]) -> Iterator[tuple[str, str | None]]:
    """The rows below the heading, each as a label and a text. One without a text is not shown."""
    result = outcome.result
    task_id, problem = result.task_id or outcome.about.id, outcome.error or result.failure
    if isinstance(result, FullStanding):
        yield from _terms(result).items()
    if problem and result.status not in ("approval_required", "needs_input", "in_flight"):
        yield "problem", problem.message
    if result.status == "in_flight" and result.retry_at:
        yield "wakes at", result.retry_at
        yield "or stop it", f"rolemux cancel {task_id}"
    else:
        yield "retry after", result.retry_at
    yield "question", result.question
    if result.needs:
        yield "needs", "\n".join(needs_lines(result.needs))
    yield "scope", ", ".join(result.scope) or _count(result.scope_count, "path")
    yield "changed", listed(result.changed_files, 12) or _count(result.changed_count, "file")
    if not result.approval_id:
        yield "out of scope", listed(result.out_of_scope)
    if result.evidence != NOT_TRIED:
        yield "evidence", "\n".join(wrapped(each, _MARGIN) for each in sentences(result.evidence))
    if result.failed_check:
        yield "failed check", f"{result.failed_check}\nIts output: rolemux log {task_id} --checks"
    if result.worktree:
        yield "worktree", shortened(Path(result.worktree))
    yield "continued in", result.continued_in
    yield "pull request", result.pull_request_url
    if result.signature:
        yield "signature", f"{result.signature[:12]}, which `rolemux push` shares"
    for row in result.running:
        yield "running", f"{unit_name(row.task_id)} {_doing(row)}".lstrip()
    if result.last_activity and not result.running:
        yield "running", _doing(result)


def _terms(full: FullStanding) -> dict[str, str]:
    models = (f"{role}: {profile.label}" for role, profile in full.settings.profiles.items())
    return {
        "task": full.text,
        "summary": f"{full.title}\n{full.description}".strip(),
        "not verified": "\n".join(caveat.line for caveat in full.caveats),
        "models": "\n".join(models),
        "checks": "\n".join(full.checks),
    }


def _doing(row: Progress | Standing) -> str:
    elapsed, idle = duration(row.elapsed_seconds or 0), duration(row.idle_seconds or 0)
    return f"{dashed(row.role or '')} for {elapsed}: {row.last_activity} ({idle} ago)"


def _count(number: int | None, noun: str) -> str:
    return counted(number, noun) if number else ""


def show_findings(findings: Sequence[OpenFinding]) -> None:
    """Each line starts with `path:line`, which terminals and editors make a link."""
    by_several = len({finding.reviewer for finding in findings}) > 1
    for finding in findings:
        place = ":".join(str(part) for part in (finding.path, finding.line) if part)
        severity = styled(finding.severity, fg="yellow" if finding.severity == "minor" else "red")
        who = f", {finding.model or finding.reviewer}" if by_several else ""
        name = f"{finding.unit} {finding.id}{who}".strip()
        proof = f", its repro {finding.repro_result}" if finding.repro_result else ""
        message = styled(f"{finding.message} [{name}{proof}]").replace("\n", "\n    ")
        line = f"{severity}: {message}"
        if place:
            line = styled(f"{place}: ", bold=True) + line
        click.echo(line)


def _show_next(outcome: Outcome[Standing]) -> None:
    result, name = outcome.result, root_id(outcome.about.id)
    step = result.next_step
    if result.approval_id:
        say_next(f"rolemux approve {name}, or rolemux tell {name} TEXT")
    elif step.is_queued:
        say_next(f"{RESUME_ALL}, or rolemux resume {name}")
    elif step.command and (step.step or step.action == "advance"):
        # Whoever takes single steps is told the next one.
        say_next(command_line(step) or "")
    elif command := persons_step(outcome):
        say_next(command)
