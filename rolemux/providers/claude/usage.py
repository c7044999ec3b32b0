"""Claude Code's two spellings of usage. Both count cached input apart from the rest."""

from rolemux.providers.agent_process import Json
from rolemux.tasks.usage import Tokens


def streamed_tokens(usage: Json) -> Tokens:
    read, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
    return Tokens(usage.get("input_tokens", 0) + read + written, read, written, usage.get("output_tokens", 0))


def billed_tokens(usage: Json) -> Tokens:
    read, written = usage.get("cacheReadInputTokens", 0), usage.get("cacheCreationInputTokens", 0)
    return Tokens(
        input_tokens=usage.get("inputTokens", 0) + read + written,
        cached_input_tokens=read,
        cache_write_tokens=written,
        output_tokens=usage.get("outputTokens", 0),
        reasoning_tokens=usage.get("thinkingTokens", 0),
        cost_usd=usage.get("costUSD"),
    )
