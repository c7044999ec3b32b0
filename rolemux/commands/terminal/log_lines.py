"""A transcript and the checks' output as styled lines, the same in `log` and in `watch`."""

from collections.abc import Iterable

from msgspec import Struct

from rolemux.highlighting import Lines
from rolemux.tasks.ids import unit_name
from rolemux.tasks.roles import dashed
from rolemux.text import one_line
from rolemux.workspace.transcript import Kind

# What stands before an entry's first line, and its colour.
_PREFIXES: dict[Kind, tuple[str, str]] = {
    "words": ("", ""),
    "call": ("$ ", "cyan"),
    "result": ("  ", "bright_black"),
    "refusal": ("Refused: ", "red"),
    "reply": ("", "green"),
    "failure": ("Failed: ", "red"),
    "told": ("Was told: ", "yellow"),
}


class TranscriptEntry(Struct, frozen=True):
    """One entry of a transcript."""

    at: str
    task_id: str
    role: str
    kind: Kind
    text: str
    call: str = ""
    """For a result, the start of the call that it answers."""


class Printed(Struct, frozen=True, kw_only=True):
    """The last run of a check, a generator or a finding's repro."""

    task_id: str
    command: str
    passed: bool
    exit_code: int | None = None
    seconds: float | None = None
    finding: str = ""
    output: str | None
    """None if it ran on another machine."""
    output_at_base: str | None = None


class TranscriptLines:
    """Turns entries into lines, with a heading whenever another role speaks."""

    def __init__(self) -> None:
        self._speaker = ""
        self._call = ""

    def of(self, entries: Iterable[TranscriptEntry]) -> Lines:
        for entry in entries:
            speaker = f"{unit_name(entry.task_id)} {dashed(entry.role)}".strip()
            if entry.kind == "turn" or speaker != self._speaker:
                if self._speaker:
                    yield "", ""
                model = f" ({entry.text})" if entry.kind == "turn" else ", continued"
                yield f"{entry.at[11:19]} {speaker}{model}", "bold"
                self._speaker = speaker
            # A reader who follows the transcript has been shown later calls by the time a result comes.
            if entry.call and entry.call != self._call:
                yield f"  $ {entry.call} (its output)", "cyan"
            self._call = one_line(entry.text) if entry.kind == "call" else ""
            if entry.kind != "turn":
                prefix, colour = _PREFIXES[entry.kind]
                first, *rest = entry.text.split("\n")
                yield f"  {prefix}{first}", colour
                for line in rest:
                    yield f"  {' ' * len(prefix)}{line}".rstrip(), colour


def check_lines(runs: Iterable[Printed]) -> Lines:
    for run in runs:
        ending = "passed" if run.passed else "failed"
        if run.seconds is not None:
            ending += f" in {run.seconds:.1f} s"
            if not run.passed:
                ending += f", with exit code {run.exit_code}"
        what = f"repro of {run.finding}" if run.finding else "check"
        name = f"{unit_name(run.task_id)} {what}".strip()
        command = run.command.replace("\n", "\n    ")
        yield f"{name}, {ending}: {command}", "green" if run.passed else "red"
        yield from _output(run.output)
        if run.output_at_base is not None:
            yield "The same without the change:", "bold"
            yield from _output(run.output_at_base)


def _output(text: str | None) -> Lines:
    if text is None:
        yield "  Its output is not on this machine.", "bright_black"
        return
    for line in text.rstrip().splitlines():
        yield f"  {line}".rstrip(), ""
