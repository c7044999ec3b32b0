"""Samples taken in turns, and the table that compares them."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

T = TypeVar("T")


def in_turns(runs: int, *contenders: Callable[[], T], warm_up: bool = True) -> list[list[T]]:
    """Each contender's samples. They alternate, since separate batches drift apart on a shared machine."""
    rounds = [[contender() for contender in contenders] for _ in range(runs + warm_up)]
    return [list(samples) for samples in zip(*rounds[warm_up:], strict=True)]


class Row(NamedTuple):
    measure: str
    unit: str
    ours: Sequence[float]
    target: float
    """The most that the ratio may be or, without a baseline, the figure itself."""
    baseline_name: str = ""
    baseline: Sequence[float] = ()

    @property
    def figure(self) -> float:
        return median(self.ours) / median(self.baseline) if self.baseline else max(self.ours)

    def __str__(self) -> str:
        against = f"{self.baseline_name}: {self._spread(self.baseline)}" if self.baseline else ""
        ratio = f"{self.figure:.2f}×" if self.baseline else ""
        target = f"≤ {self.target:g}" + ("×" if self.baseline else f" {self.unit}")
        met = "yes" if self.figure <= self.target else "**no**"
        return f"| {self.measure} | {self._spread(self.ours)} | {against} | {ratio} | {target} | {met} |"

    def _spread(self, samples: Sequence[float]) -> str:
        digits = {"s": 2, "kB": 1}.get(self.unit, 0)
        low, middle, high = (
            f"{value:,.{digits}f}" for value in (min(samples), median(samples), max(samples))
        )
        return f"{middle} {self.unit}" + (f" ({low} to {high})" if low != high else "")


HEADER = "| Measure | RoleMux | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|"
