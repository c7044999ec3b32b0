"""Prints the table of docs/performance.md. Run it through scripts/bench."""

import tempfile
from pathlib import Path

import click

from benchmarks import evidence, frugality, overhead, scale, verifying
from benchmarks.figures import HEADER
from benchmarks.stage import Stage
from tests.support.model_server import ModelServer

MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (
        overhead.whole_run,
        scale.status,
        overhead.implement,
        overhead.twenty_commands,
        overhead.confined_check,
        evidence.evidence,
        frugality.first_review,
        frugality.second_review,
        scale.many_files,
        scale.worktree,
        overhead.parallel_units,
        overhead.race,
        scale.many_tasks,
        scale.finished_tasks,
        scale.many_rounds,
        verifying.verify,
        verifying.verify_signed,
        overhead.ask,
        frugality.step_size,
        frugality.step_memory,
        frugality.large_file,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--runs", default=7, type=click.IntRange(min=1), help="Samples of each; more for the briefest.")
def main(names: tuple[str, ...], runs: int) -> None:
    """Measure RoleMux beside its baselines: the median, and in brackets the range."""
    print(HEADER, flush=True)
    for name in names or MEASURES:
        with tempfile.TemporaryDirectory(prefix="rolemux-bench-") as folder, ModelServer() as server:
            for row in MEASURES[name](Stage(Path(folder).resolve(), server), runs):
                print(row, flush=True)


main(prog_name="scripts/bench")
