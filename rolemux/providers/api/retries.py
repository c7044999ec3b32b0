"""Which failed requests to a model are sent again, and after how long.

An overload is waited out by `pause_after_overload`, as it is for an agent CLI. A fault gets two more tries,
as in the vendors' own clients, and no more, since a local server answers a bad request with a 500.
"""

from collections.abc import Callable

from pydantic_ai import exceptions as errors
from tenacity import AsyncRetrying, RetryCallState

from rolemux.network import is_this_machine
from rolemux.providers.api.failures import is_out_of_quota, is_overflow
from rolemux.tasks.usage_limits import pause_after_overload

FAULT_PAUSES = (0.5, 1.0)


def retrying(url: str, can_start_again: Callable[[], bool]) -> AsyncRetrying:
    """The retries of one request to the server at `url`."""
    fault_pauses = iter(FAULT_PAUSES)
    pause: float | None = None

    def should_retry(state: RetryCallState) -> bool:
        nonlocal pause
        error = state.outcome.exception() if state.outcome else None
        if error is None or _is_final(error) or not can_start_again():
            return False
        advised = getattr(error, "retry_after", None)
        if _is_overload(error) or (advised and _is_fault(error, url)):
            pause = pause_after_overload(state.idle_for, advised)
        elif _is_fault(error, url):
            pause = next(fault_pauses, None)
        else:
            pause = None
        return pause is not None

    return AsyncRetrying(retry=should_retry, wait=lambda _: pause or 0)


def _is_final(error: BaseException) -> bool:
    return is_out_of_quota(error) or is_overflow(error) or _retry_header(error) == "false"


def _is_overload(error: BaseException) -> bool:
    if isinstance(error, errors.ModelRateLimitError | errors.ModelUnavailableError):
        return True
    return getattr(error, "status_code", None) in (502, 504)


def _is_fault(error: BaseException, url: str) -> bool:
    if isinstance(error, errors.ModelConnectionError):
        # A server on this machine that takes no connection has not been started.
        return not (error.phase == "connect" and is_this_machine(url))
    status = getattr(error, "status_code", None) or 0
    return status >= 500 or status in (408, 409) or _retry_header(error) == "true"


def _retry_header(error: BaseException) -> str | None:
    headers = getattr(error, "headers", None) or {}
    return headers.get("x-should-retry")
