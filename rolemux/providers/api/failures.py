"""Turns what went wrong with a request into a failure's code and message."""

import re
import time
from typing import Any

from pydantic_ai import exceptions as errors

from rolemux.errors import RoleMuxError
from rolemux.network import obstacle
from rolemux.providers.api.endpoint import Endpoint
from rolemux.providers.protocol import Failed, FailureCode
from rolemux.providers.quotas import is_spent_quota
from rolemux.text import one_line

# LM Studio, vLLM and older llama.cpp servers give an overflow no code, only words.
_OVERFLOW = re.compile(
    r"exceeds? (the )?(available |model's )?(maximum )?context|context (size|length) has been exceeded"
    r"|loaded with (a )?context length|n_keep\b.*\bn_ctx|greater than the context length|maximum model length"
    r"|context length is only",
    re.IGNORECASE,
)


class Refusal(Exception):
    """Ends a turn with a failure that this adapter found itself."""

    def __init__(self, code: FailureCode, message: str) -> None:
        super().__init__(message)
        self.failed = Failed(code, message)


def is_overflow(error: BaseException) -> bool:
    """Whether the request did not fit the model's context."""
    if isinstance(error, Refusal):
        return error.failed.code == "TOO_LARGE"
    return isinstance(error, errors.ModelAPIError) and (
        isinstance(error, errors.ModelContextWindowExceededError)
        or getattr(error, "status_code", None) == 413
        or error.provider_error_type == "exceed_context_size_error"
        or bool(_OVERFLOW.search(_message_in(error.body) or str(error)))
    )


def is_out_of_quota(error: BaseException) -> bool:
    if not isinstance(error, errors.ModelAPIError):
        return False
    if isinstance(error, errors.ModelQuotaExceededError):
        return True
    # In the middle of a stream, a rate limit comes with no status.
    status = 429 if isinstance(error, errors.ModelRateLimitError) else getattr(error, "status_code", None)
    return is_spent_quota(_message_in(error.body) or str(error), status)


def failure_of(error: Exception, endpoint: Endpoint, model: str) -> Failed:
    if isinstance(error, Refusal):
        return error.failed
    if isinstance(error, RoleMuxError):
        return Failed("PROVIDER_UNAVAILABLE", error.message)
    status = getattr(error, "status_code", None)
    # Scrubbed before it is cut, or half a key would stay.
    said = endpoint.scrubbed(_message_in(getattr(error, "body", None)) or str(error))
    detail = one_line(said, 400).rstrip(".")
    if status:
        detail += f" (HTTP {status})"
    who = f"{endpoint.name}/{model}"
    if is_out_of_quota(error):
        return Failed(
            "RATE_LIMITED", f"{who} is out of quota: {detail}. Check the account's plan and credit."
        )
    if isinstance(error, errors.ModelRateLimitError) or status == 429:
        wait = getattr(error, "retry_after", None)
        retry_at = None if wait is None else time.time() + wait
        return Failed("RATE_LIMITED", f"{who} is rate limited: {detail}. Wait, then try again.", retry_at)
    if isinstance(error, errors.ModelAuthenticationError) or status == 401:
        return Failed("AUTH_REQUIRED", endpoint.refused_key(detail))
    if is_overflow(error):
        remedy = "Send less, start a fresh session, or give the role a larger context"
        return Failed("TOO_LARGE", f"The prompt is too large for {who}: {detail}. {remedy}.")
    if isinstance(error, errors.ModelConnectionError) and error.phase == "connect":
        return Failed("PROVIDER_UNAVAILABLE", endpoint.unreachable(obstacle(endpoint.url, error)))
    remedy = "Try again"
    if isinstance(error, errors.ModelNotFoundError) or status == 404:
        if endpoint.vendor == "ollama":
            remedy = f"Run `ollama pull {model}`"
        else:
            remedy = f"Check the name with `rolemux models --runner {endpoint.name}`, and the base URL"
    elif isinstance(error, errors.ModelRequestRejectedError | errors.UserError):
        remedy = "Check the role's model and its settings"
    return Failed("PROVIDER_UNAVAILABLE", f"{who} failed: {detail}. {remedy}.")


def _message_in(body: Any) -> str:
    if isinstance(body, dict):
        return _message_in(body.get("message") or body.get("error"))
    return body if isinstance(body, str) else ""
