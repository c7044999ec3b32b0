"""Prints the table of docs/performance.md. Run it through scripts/bench."""

import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from benchmarks import evidence, frugality, large_trees, overhead, scale, verifying
from benchmarks.figures import Row, header
from benchmarks.stage import LAST_RELEASE, THIS_RELEASE, Stage
from tests.support.model_server import ModelServer

Measure = Callable[[Stage, int], Iterator[Row]]

_ORDER: tuple[Measure, ...] = (
    overhead.whole_run,
    overhead.implement,
    overhead.twenty_commands,
    overhead.confined_check,
    evidence.evidence,
    large_trees.worktree,
    large_trees.borrowing,
    large_trees.mirrored_step,
    scale.inbox,
    frugality.memory,
    scale.status,
    frugality.first_review,
    frugality.second_review,
    frugality.step_size,
    overhead.parallel_units,
    overhead.race,
    scale.many_tasks,
    scale.finished_tasks,
    scale.many_rounds,
    verifying.verify,
    verifying.verify_signed,
    overhead.ask,
)
MEASURES = {measure.__name__.replace("_", "-"): measure for measure in _ORDER}
# Each of these has a target of its own, and most measure what the last release cannot do.
_ONLY_THIS_RELEASE = _ORDER[3:10]


def _rows(measure: Measure, release: Path, runs: int) -> list[Row]:
    with tempfile.TemporaryDirectory(prefix="rolemux-bench-") as folder, ModelServer() as server:
        return list(measure(Stage(Path(folder).resolve(), server, release), runs))


def _print_rows(measure: Measure, runs: int, *, compare: bool) -> None:
    rows = _rows(measure, THIS_RELEASE, runs)
    if compare and measure not in _ONLY_THIS_RELEASE:
        earlier = _rows(measure, LAST_RELEASE, runs)
        rows = [row._replace(earlier=each) for row, each in zip(rows, earlier, strict=True)]
    print(*rows, sep="\n", flush=True)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--runs", default=3, type=click.IntRange(min=1), help="Samples of each; more for the briefest.")
@click.option("--compare/--no-compare", default=True, help="Measure the last release too.")
def main(names: tuple[str, ...], runs: int, compare: bool) -> None:
    """Measure RoleMux beside its baselines: the median, and in brackets the range.

    The table goes to stdout, and the time that each measure took to stderr.
    """
    version = subprocess.check_output([LAST_RELEASE / "rolemux", "--version"], text=True).split()[-1]
    print(header(version), flush=True)
    failed = []
    for name in names or MEASURES:
        began = time.monotonic()
        try:
            _print_rows(MEASURES[name], runs, compare=compare)
        except Exception:  # The other measures are still worth their minutes.
            traceback.print_exc()
            failed.append(name)
        print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    if failed:
        raise SystemExit(f"These measures failed: {' '.join(failed)}")


main(prog_name="scripts/bench")
