"""Requests to GitHub through PyGithub, with failures as errors that say what to do.

PyGithub's own retries are off: they send a POST up to 11 times, and sleep for as long as an hour. Replies are
read as plain JSON, since its objects fetch themselves again for each field that is absent.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from time import sleep, time
from typing import Any, TypeVar

import httpx2
import msgspec
from github import Auth, Github, GithubException, RateLimitExceededException

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.github.access import Target, Token
from rolemux.github.connection import connect_to
from rolemux.network import obstacle
from rolemux.outcome import RetryAt
from rolemux.text import one_line

T = TypeVar("T")
PAUSES = (0.5, 1.5)
"""Seconds before the second and the third attempt at a request that is safe to repeat."""
_LONGEST_WAIT_SECONDS = 5
_PAGE_SIZE = 100


class GitHubError(RoleMuxError):
    def __init__(self, code: str, message: str, status: int = 0, retry_at: str | None = None) -> None:
        retryable = code in ("GITHUB_UNAVAILABLE", "RATE_LIMITED")
        super().__init__(code, message, exit_code=EXIT_FAILED, retryable=retryable, result=RetryAt(retry_at))
        self.status = status


class Api:
    def __init__(self, target: Target, token: Token) -> None:
        self.host, self._url, self._token = target.host, target.api_url, token
        connect_to(target.api_url)
        self._requester = Github(
            auth=Auth.Token(token.value),
            base_url=target.api_url,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def get(self, path: str, shape: type[T]) -> T:
        return self._ask(shape, lambda: self._requester.requestJsonAndCheck("GET", path))[1]

    def every(self, path: str, shape: type[list[T]], **filters: str) -> Iterator[T]:
        """Counts the pages itself, so that no link in a reply decides where the token goes."""
        for page in itertools.count(1):
            query = {**filters, "per_page": _PAGE_SIZE, "page": page}
            headers, items = self._ask(
                shape, partial(self._requester.requestJsonAndCheck, "GET", path, query)
            )
            yield from items
            if not items or 'rel="next"' not in headers.get("link", ""):
                return

    def query(self, text: str, shape: type[T], **variables: object) -> T:
        return self._ask(shape, lambda: self._requester.graphql_query(text, variables))[1]

    def patch(self, path: str, shape: type[T], **fields: object) -> T:
        return self._ask(shape, lambda: self._requester.requestJsonAndCheck("PATCH", path, input=fields))[1]

    def post(self, path: str, shape: type[T], **fields: object) -> T:
        """Sent once: a request that seems to have failed may have been carried out."""
        send = partial(self._requester.requestJsonAndCheck, "POST", path, input=fields)
        return self._ask(shape, send, repeatable=False)[1]

    def _ask(
        self, shape: type[T], send: Callable[[], tuple[dict[str, Any], Any]], *, repeatable: bool = True
    ) -> tuple[dict[str, Any], T]:
        pauses = list(PAUSES) if repeatable else []
        while True:
            wait = 0.0
            try:
                headers, reply = send()
                return headers, msgspec.convert(reply, shape)
            except GithubException as refusal:
                wait = _seconds_to_wait(refusal)
                error = self._rate_limited(wait) if wait else self._refused(refusal)
            except (OSError, httpx2.RequestError) as trouble:
                remedy = obstacle(self._url, trouble) or "Check the network."
                message = f"{self.host} cannot be reached ({type(trouble).__name__}). {remedy}"
                error = GitHubError("GITHUB_UNAVAILABLE", message)
            except (ValueError, RuntimeError, TypeError) as oddity:
                message = f"{self.host} does not answer as GitHub does ({self._quoted(oddity)})."
                error = GitHubError("GITHUB_REFUSED", f"{message} Check github.api_url.")
            if not (error.retryable and pauses) or wait > _LONGEST_WAIT_SECONDS:
                raise error
            sleep(max(pauses.pop(0), wait))

    def _rate_limited(self, wait: float) -> GitHubError:
        retry_at = datetime.fromtimestamp(time() + wait, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        message = f"The rate limit of {self.host} is used up. Try again after {retry_at}."
        return GitHubError("RATE_LIMITED", message, retry_at=retry_at)

    def _refused(self, refusal: GithubException) -> GitHubError:
        status = refusal.status
        if status >= 500:
            return GitHubError("GITHUB_UNAVAILABLE", f"{self.host} failed with {status}. Try again.", status)
        if status == 401:
            message = f"{self.host} does not accept the token from {self._token.source}. Renew it."
            return GitHubError("AUTH_REQUIRED", message, status)
        message = f"{self.host} answered {status}: {self._quoted(_explanation(refusal.data))}."
        if status in (403, 404):
            message += f" Check that the token from {self._token.source} may write to the repository."
        return GitHubError("GITHUB_REFUSED", message, status)

    def _quoted(self, said: object) -> str:
        return one_line(str(said).replace(self._token.value, "***"), 400).rstrip(".")


def _seconds_to_wait(refusal: GithubException) -> float:
    """How long a rate limit lasts; 0 for any other refusal."""
    headers: Mapping[str, str] = refusal.headers or {}
    after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    # GraphQL reports its limit inside a 200, which PyGithub turns into a 400.
    if refusal.status not in (400, 403, 429):
        return 0
    if after.isdecimal():
        return max(int(after), 1)
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time(), 1)
    return 60 if refusal.status == 429 or isinstance(refusal, RateLimitExceededException) else 0


def _explanation(reply: object) -> str:
    if not isinstance(reply, dict):
        return str(reply or "no reason given")
    details = map(_explanation, reply.get("errors") or ())
    field = f"{reply['field']} is {reply.get('code')}" if "field" in reply else ""
    return ": ".join(filter(None, [reply.get("message") or field, *details])) or "no reason given"
