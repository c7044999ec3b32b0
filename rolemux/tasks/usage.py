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

    def counts(self) -> "Counts":
        tokens, cost = self.tokens, self.tokens.cost_usd
        return Counts(
            requests=self.requests,
            agent_turns=self.agent_turns,
            tool_calls=self.tool_calls,
            prompt_bytes=self.prompt_bytes,
            unreported_requests=self.unreported_requests,
            seconds=round(self.seconds, 1),
            input_tokens=tokens.input_tokens,
            cached_input_tokens=tokens.cached_input_tokens,
            cache_write_tokens=tokens.cache_write_tokens,
            output_tokens=tokens.output_tokens,
            reasoning_tokens=tokens.reasoning_tokens,
            total_tokens=tokens.total_tokens,
            cost_usd=None if cost is None else round(cost, 6),
        )


class Counts(Struct, frozen=True, kw_only=True):
    """Usage as a result gives it."""

    requests: int
    agent_turns: int
    tool_calls: int
    prompt_bytes: int
    unreported_requests: int
    seconds: float
    input_tokens: int
    cached_input_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int
    total_tokens: int
    cost_usd: float | None


def total(usages: Iterable[Usage]) -> Usage:
    return sum(usages, Usage())
