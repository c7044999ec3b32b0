"""What provider calls have cost."""

from collections.abc import Iterable
from typing import Any, Self

from msgspec import Struct, structs


class Tokens(Struct, frozen=True, omit_defaults=True):
    """Input includes cache reads and writes, and output includes reasoning, whatever the vendor counts."""

    input_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = None

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> Self:
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        return type(self)(*(theirs if mine is None else mine + (theirs or 0) for mine, theirs in pairs))

    def since(self, earlier: Self) -> Self:
        """One turn's share of a session's running total. A total that fell was restarted by the provider."""
        if self.total_tokens < earlier.total_tokens:
            return self
        pairs = zip(structs.astuple(self), structs.astuple(earlier), strict=True)
        share: list[Any] = [None if now is None else max(now - (then or 0), 0) for now, then in pairs]
        return type(self)(*share)


class Usage(Struct, frozen=True, omit_defaults=True):
    requests: int = 0
    agent_turns: int = 0
    tool_calls: int = 0
    prompt_bytes: int = 0
    unreported_requests: int = 0
    seconds: float = 0
    tokens: Tokens = Tokens()

    def __add__(self, other: Self) -> Self:
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        return type(self)(*(mine + theirs for mine, theirs in pairs))

    def to_json(self) -> dict[str, Any]:
        counts = structs.asdict(self) | structs.asdict(self.tokens)
        del counts["tokens"]
        cost = self.tokens.cost_usd
        return counts | {
            "total_tokens": self.tokens.total_tokens,
            "seconds": round(self.seconds, 1),
            "cost_usd": None if cost is None else round(cost, 6),
        }


def total(usages: Iterable[Usage]) -> Usage:
    return sum(usages, Usage())
