"""Samples taken in turns, and the table that compares them."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

T = TypeVar("T")


def in_turns(runs: int, *contenders: Callable[[], T], warm_up: bool = True) -> list[list[T]]:
    """Each contender's samples. They alternate, since separate batches drift apart on a shared machine."""
    rounds = [[contender() for contender in contenders] for _ in range(runs + warm_up)]
    return [list(samples) for samples in zip(*rounds[warm_up:], strict=True)]


def few(runs: int) -> int:
    """The number of samples for a measure that takes many seconds."""
    return max(1, runs // 3)


class Row(NamedTuple):
    measure: str
    unit: str
    ours: Sequence[float]
    target: float | None
    """The most that the ratio may be or, without a baseline, the figure itself.

    None asks only that it is no worse than the last release.
    """
    baseline_name: str = ""
    baseline: Sequence[float] = ()
    earlier: "Row | None" = None
    """The same row, of the last release."""

    @property
    def figure(self) -> float:
        return median(self.ours) / median(self.baseline) if self.baseline else max(self.ours)

    def __str__(self) -> str:
        against = f"{self.baseline_name}: {self._spread(self.baseline)}" if self.baseline else ""
        ratio = f"{self.figure:.2f}×" if self.baseline else ""
        cells = [self.measure, self._spread(self.ours), against, ratio, self._before(), *self._verdict()]
        return f"| {' | '.join(cells)} |"

    def _before(self) -> str:
        if self.earlier is None:
            return ""
        ratio = f", {self.earlier.figure:.2f}×" if self.baseline else ""
        return self._spread(self.earlier.ours) + ratio

    def _verdict(self) -> tuple[str, str]:
        """The target, and whether it is met. No worse means within the last release's range, or below it."""
        if self.target is not None:
            target = f"≤ {self.target:g}" + ("×" if self.baseline else f" {self.unit}")
            is_met = self.figure <= self.target
        elif self.earlier:
            target, is_met = "no worse", median(self.ours) <= max(self.earlier.ours)
        else:
            return "no worse", ""
        return target, "yes" if is_met else "**no**"

    def _spread(self, samples: Sequence[float]) -> str:
        digits = {"s": 2, "kB": 1}.get(self.unit, 0)
        low, middle, high = (
            f"{value:,.{digits}f}" for value in (min(samples), median(samples), max(samples))
        )
        return f"{middle} {self.unit}" + (f" ({low} to {high})" if low != high else "")


def header(last_release: str) -> str:
    titles = ["Measure", "RoleMux", "Baseline", "Ratio", last_release, "Target", "Met"]
    return f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|"
