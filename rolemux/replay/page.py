"""A replay's report as one HTML page, which has no script and loads nothing. No I/O."""

from collections.abc import Iterable, Iterator
from html import escape
from math import floor, log10

from rolemux.replay.report import (
    AttemptRow,
    Report,
    Score,
    TaskRow,
    are_priced,
    conclusions,
    cost_per_task,
    dollars,
    left_out_lines,
    share_and_interval,
)
from rolemux.text import counted, duration, printable

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 690, 20, 280
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2rem; }
table { border-collapse: collapse; width: 100%; }
th, td { padding: .35rem .6rem; border-bottom: 1px solid #8884; text-align: left; vertical-align: top; }
summary, pre, small { overflow-wrap: anywhere; }
summary { cursor: pointer; min-width: 16rem; }
pre { white-space: pre-wrap; background: #8882; padding: .6rem; }
small { display: block; opacity: .75; }
svg { width: 100%; max-width: 46rem; font-size: 13px; fill: currentColor; }
.wide { overflow-x: auto; }
.solved { background: #009e7330; }
.unsolved { background: #d55e0024; }
.mark { display: inline-block; width: 1.4rem; border-radius: 50%; color: #fff; text-align: center; }
</style>"""


def page_of(report: Report) -> str:
    title = _text(f"Replay of {counted(len(report.tasks), 'past commit')}")
    parts = [_HEAD, f"<title>{title}</title>", f"<h1>{title}</h1>"]
    if report.profiles:
        parts += _results(report)
    parts.append("<h2>Tasks</h2>")
    header = ["Commit", "Hidden tests", *(score.implementer for score in report.profiles)]
    parts.append(_table(header, map(_task_cells, report.tasks)))
    if report.left_out:
        parts.append("<h2>Commits that were left out</h2><ul>")
        parts += [f"<li>{_text(line)}</li>" for line in left_out_lines(report.left_out)]
        parts.append("</ul>")
    return "\n".join([*parts, "</html>\n"])


def _text(text: object) -> str:
    return escape(printable(str(text)))


def _table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    """Each of `rows` gives the markup of its cells."""
    names = [_text(name).replace("/", "/<wbr>") for name in header]
    lines = ["".join(f"<th>{name}</th>" for name in names), *map("".join, rows)]
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="wide"><table>\n{body}\n</table></div>'


def _results(report: Report) -> Iterator[str]:
    for sentence in conclusions(report):
        yield f"<p>{_text(sentence)}</p>"
    if report.configure_command:
        yield f"<pre>{_text(report.configure_command)}</pre>"
    header = ["Implementer", "Solved", "Share (95% interval)", "First draft", "Tokens", "Cost", "Time"]
    yield _table(header, (_score_cells(number, score) for number, score in enumerate(report.profiles)))
    if any(score.sample for score in report.profiles):
        yield "<h2>Cost against share solved</h2>"
        yield from _plot(report.profiles)


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def _score_cells(number: int, score: Score) -> Iterator[str]:
    mark = f'<span class="mark" style="background: {_colour(number)}">{number + 1}</span>'
    yield f"<td>{mark} {_text(score.implementer)}</td>"
    for cell in (
        f"{score.solved} of {score.sample}",
        share_and_interval(score),
        score.solved_first_draft,
        f"{score.total_tokens:,}",
        dollars(score),
        duration(score.seconds),
    ):
        yield f"<td>{_text(cell)}</td>"


def _plot(scores: list[Score]) -> Iterator[str]:
    """One numbered point for each implementer, with its interval as a bar."""
    in_dollars = are_priced(scores)
    most = _end_of_the_axis(max(cost_per_task(score, in_dollars) for score in scores if score.sample))

    def x_of(cost: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * cost / most, 1)

    def y_of(share: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * share, 1)

    yield '<svg viewBox="0 0 730 335" role="img" aria-label="Cost against share solved">'
    for step in (0, 0.25, 0.5, 0.75, 1):
        yield f'<path d="M{_LEFT} {y_of(step)}H{_RIGHT}" stroke="#8885"/>'
        yield f'<text x="{_LEFT - 14}" y="{y_of(step) + 4}" text-anchor="end">{step:.0%}</text>'
        tick = f"{'$' if in_dollars else ''}{step * most:,.10g}"
        yield f'<text x="{x_of(step * most)}" y="{_BOTTOM + 26}" text-anchor="middle">{tick}</text>'
    axis = f"{'Dollars' if in_dollars else 'Tokens'} for each task. A bar is the 95% interval."
    yield f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 48}" text-anchor="middle">{axis}</text>'
    for number, score in enumerate(scores):
        if not score.sample:
            continue
        x, y = x_of(cost_per_task(score, in_dollars)), y_of(score.solved / score.sample)
        low, high = map(y_of, score.interval)
        yield f"<g><title>{_text(score.implementer)}</title>"
        yield f'<path d="M{x} {low}V{high}m-5 0h10M{x - 5} {low}h10" stroke="{_colour(number)}"/>'
        yield f'<circle cx="{x}" cy="{y}" r="10" fill="{_colour(number)}"/>'
        yield f'<text x="{x}" y="{y + 4}" text-anchor="middle" fill="#fff">{number + 1}</text></g>'
    yield "</svg>"


def _end_of_the_axis(largest: float) -> float:
    """A number above `largest` whose quarters are round."""
    unit = 10.0 ** floor(log10(largest or 1))
    return next(size * unit for size in (2, 4, 6, 8, 10, 20) if size * unit > largest)


def _task_cells(task: TaskRow) -> Iterator[str]:
    name = f"<code>{_text(task.commit[:8])}</code> {_text(task.subject)}"
    if task.request:
        name = f"<details><summary>{name}</summary><pre>{_text(task.request)}</pre></details>"
    yield f"<td>{name}</td><td>{task.hidden_tests}</td>"
    yield from map(_attempt_cell, task.attempts)


def _attempt_cell(attempt: AttemptRow) -> str:
    if attempt.solved is None:
        style, result = "", "no score"
    elif attempt.solved:
        style, result = "solved", "solved" if attempt.solved_first_draft else "solved after review"
    else:
        style, result = "unsolved", "broken after review" if attempt.solved_first_draft else "not solved"
    about = f"<small>{attempt.total_tokens:,} tokens</small>"
    if attempt.ending:
        about += f"<small>{_text(attempt.ending)}</small>"
    return f'<td class="{style}">{result}{about}</td>'
