"""Which failed requests are sent again, and after how long."""

from collections.abc import Callable

from pydantic_ai import exceptions as errors
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt, wait_exponential

from rolemux.providers.api.failures import is_overflow

LONGEST_WAIT_SECONDS = 120
"""For all attempts together. A limit that lasts longer is the caller's to wait for."""
ATTEMPTS = 8
# About a minute in all, which outlasts a limit per minute that names no time.
BACKOFF = wait_exponential(multiplier=0.5)


def retrying(can_start_again: Callable[[], bool]) -> AsyncRetrying:
    return AsyncRetrying(
        retry=retry_if_exception(lambda error: _passes(error) and can_start_again()),
        wait=_wait,
        stop=lambda state: stop_after_attempt(ATTEMPTS)(state) or _waits_too_long(state),
        reraise=True,
    )


def _passes(error: BaseException) -> bool:
    """A rate limit or an overload. A 500 is left out: local servers give one for a request that is wrong."""
    if is_overflow(error) or (getattr(error, "headers", None) or {}).get("x-should-retry") == "false":
        return False
    is_busy = isinstance(error, errors.ModelRateLimitError | errors.ModelUnavailableError)
    return is_busy or getattr(error, "status_code", None) in (502, 504)


def _wait(state: RetryCallState) -> float:
    advised = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
    return advised or BACKOFF(state)


def _waits_too_long(state: RetryCallState) -> bool:
    return state.idle_for + state.upcoming_sleep > LONGEST_WAIT_SECONDS
