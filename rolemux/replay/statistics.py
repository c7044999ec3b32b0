"""What a small sample of solved and unsolved tasks does and does not show. No I/O."""

from math import comb, sqrt
from statistics import NormalDist

LEVEL = 0.05
"""How often chance alone may produce a winner, or an interval may miss."""


def share_interval(solved: int, sample: int) -> tuple[float, float]:
    """Wilson's 95% interval for the share solved. Unlike the usual one, it holds near none and all."""
    if not sample:
        return 0.0, 1.0
    z = NormalDist().inv_cdf(1 - LEVEL / 2)
    middle = (solved + z**2 / 2) / (sample + z**2)
    reach = z * sqrt(solved * (sample - solved) / sample + z**2 / 4) / (sample + z**2)
    return max(0.0, middle - reach), min(1.0, middle + reach)


def paired_p_value(only_first: int, only_second: int) -> float:
    """McNemar's exact two-sided test, on the numbers of tasks that only one of two implementers solved."""
    differing = only_first + only_second
    as_uneven = sum(comb(differing, count) for count in range(min(only_first, only_second) + 1))
    return min(1.0, 2 * as_uneven / (1 << differing))


def smallest_clear_lead(sample: int, against: int) -> int | None:
    """The smallest lead, in tasks, that the paired test accepts if the other alone solves `against` tasks.

    None if the sample has too few tasks for any.
    """
    for lead in range(1, sample - 2 * against + 1):
        if paired_p_value(against + lead, against) < LEVEL:
            return lead
    return None
