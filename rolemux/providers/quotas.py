"""Tells a spent quota from other errors. Vendors give one under many statuses, and often only in words."""

import re

_SPENT = re.compile(
    r"out of (extra usage|usage credits|credits)|credit balance is too low"
    r"|credits? (is |are )?(depleted|exhausted)"
    r"|insufficient[ _](quota|credits?|balance|funds)|used all (available |your )?credits"
    r"|(hit|reached|exceeded|exceeds) (your|its|the) [\w ]{0,30}(spend(ing)? (cap|limit)|usage limit)"
    r"|billing[ _]hard[ _]limit|budget (has been )?exceeded|key limit exceeded|exhausted your daily quota",
    re.IGNORECASE,
)
# With a 429, Google says this of a limit that lasts a minute.
_EXCEEDED = re.compile(
    r"quota (has been )?(exceeded|exhausted)|exceeded your (current )?quota", re.IGNORECASE
)


def is_spent_quota(words: str, status: object) -> bool:
    """`words` are a service's own account of an error, and never a model's. `status` is its HTTP status."""
    if status == 402 or _SPENT.search(words):
        return True
    return status != 429 and bool(_EXCEEDED.search(words))
