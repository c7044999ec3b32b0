"""The PyGithub client, with failures as errors that say what to do.

Two of its parts are replaced. Its retries send a POST up to 11 times, and sleep for as long as an hour. Its
transport ignores the system's certificates, and sends requests for this machine to a proxy. Ours also
makes every repeated GET conditional, which PyGithub does for single objects and not for lists.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from time import sleep, time
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

import httpx2
import msgspec
from github import Auth, Github, GithubException, RateLimitExceededException
from github.GithubObject import CompletableGithubObject, GithubObject
from github.Requester import HTTPSRequestsConnectionClass, Requester, RequestsResponse
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from rolemux.credentials import Secrets, secrets_among
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.github.access import Target, Token
from rolemux.network import client_options, obstacle
from rolemux.outcome import RetryAt
from rolemux.text import one_line

T = TypeVar("T")
BACKOFF = wait_exponential(multiplier=0.5)
_ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 5


class GitHubError(RoleMuxError):
    """A request that failed. `status` is GitHub's HTTP status, and `wait` the seconds of a rate limit."""

    def __init__(self, code: str, message: str, status: int = 0, wait: float = 0) -> None:
        retry_at = None
        if wait:
            retry_at = datetime.fromtimestamp(time() + wait, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            message += f" Try again after {retry_at}."
        retryable = code in ("GITHUB_UNAVAILABLE", "RATE_LIMITED")
        super().__init__(code, message, exit_code=EXIT_FAILED, retryable=retryable, result=RetryAt(retry_at))
        self.status, self.wait = status, wait


class Api:
    """One host's client. Its objects are lazy: each request is made in one of the methods below."""

    def __init__(self, target: Target, token: Token, secrets: Secrets) -> None:
        self.host, self.url, self._token = target.host, target.api_url, token
        self.secrets = secrets.knowing(secrets_among([("GH_TOKEN", token.value)]))
        self.transport = _Transport(self.url, self.secrets)
        _use_transport(self.transport)
        self.github = Github(
            auth=Auth.Token(token.value),
            base_url=target.api_url,
            lazy=True,
            per_page=100,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )

    def read(self, lazy: CompletableGithubObject, shape: type[T]) -> T:
        """Fetches an object, and checks it against `shape`."""
        return self.send(lambda: as_struct(lazy.complete(), shape))

    def read_all(self, pages: Iterable[GithubObject], shape: type[T]) -> list[T]:
        """Fetches every page of a list, and checks each item against `shape`."""
        return self.send(lambda: [as_struct(item, shape) for item in pages])

    def send(self, request: Callable[[], T]) -> T:
        """Makes a request that is safe to repeat, and repeats it after a brief failure."""
        retrying = Retrying(
            retry=retry_if_exception(_is_brief),
            stop=stop_after_attempt(_ATTEMPTS),
            wait=_pause,
            sleep=sleep,
            reraise=True,
        )
        return retrying(lambda: self.send_once(request))

    def send_once(self, request: Callable[[], T]) -> T:
        """Makes a request once. This is for a POST, which may have been carried out though it failed."""
        try:
            return request()
        except GithubException as refusal:
            raise self._refused(refusal) from None
        except (OSError, httpx2.RequestError) as trouble:
            remedy = obstacle(self.url, trouble) or "Check the network."
            message = f"{self.host} cannot be reached ({type(trouble).__name__}). {remedy}"
            raise GitHubError("GITHUB_UNAVAILABLE", message) from None
        except (ValueError, RuntimeError, TypeError, LookupError, AttributeError, AssertionError) as oddity:
            message = f"{self.host} does not answer as GitHub does ({self._quoted(oddity)})."
            raise GitHubError("GITHUB_REFUSED", f"{message} Check github.api_url.") from None

    def _refused(self, refusal: GithubException) -> GitHubError:
        if wait := _seconds_to_wait(refusal):
            return GitHubError("RATE_LIMITED", f"The rate limit of {self.host} is used up.", wait=wait)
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


def as_struct(fetched: GithubObject, shape: type[T]) -> T:
    """The JSON that an object was made from, checked against `shape`.

    Its attributes check nothing, and like its own `raw_data` they fetch each item of a list again.
    """
    if isinstance(fetched, CompletableGithubObject):
        return msgspec.convert(super(CompletableGithubObject, fetched).raw_data, shape)
    return msgspec.convert(fetched.raw_data, shape)


class _Transport:
    """Sends every request to the host of `api_url`, whatever a reply links to."""

    def __init__(self, api_url: str, secrets: Secrets) -> None:
        self._client, self._secrets = httpx2.Client(**client_options(api_url)), secrets
        api = urlsplit(api_url)
        self._origin = f"{api.scheme}://{api.netloc.rpartition('@')[2]}"
        self._answers: dict[str, httpx2.Response] = {}
        self.counted_requests = 0
        """How many have counted against GitHub's quota, which an answer of "not modified" does not."""

    def send(
        self, verb: str, path: str, headers: Mapping[str, str], body: object, timeout: float | None
    ) -> httpx2.Response:
        # Without its slash, a link's path could run on from the host's name.
        url = f"{self._origin}/{path.removeprefix('/')}"
        content = json.dumps(_without_keys(json.loads(str(body)), self._secrets)) if body else None
        earlier = self._answers.get(url) if verb == "GET" else None
        if earlier:
            headers = {**headers, "If-None-Match": earlier.headers["ETag"]}
        response = self._client.request(verb, url, headers=headers, content=content, timeout=timeout)
        if earlier and response.status_code == 304:
            return earlier
        self.counted_requests += 1
        if verb == "GET" and response.status_code == 200 and "ETag" in response.headers:
            self._answers[url] = response
        return response


def _use_transport(transport: _Transport) -> None:
    """Has every later PyGithub client send its requests through `transport`."""

    class Connection(HTTPSRequestsConnectionClass):
        def getresponse(self) -> RequestsResponse:
            response = transport.send(self.verb, self.url, self.headers, self.input, self.timeout)
            return RequestsResponse(cast(Any, response))

    Requester.injectConnectionClasses(cast(Any, Connection), Connection)


def _without_keys(sent: object, secrets: Secrets) -> object:
    """A request's JSON with the keys struck from every text in it."""
    if isinstance(sent, dict):
        return {name: _without_keys(value, secrets) for name, value in sent.items()}
    if isinstance(sent, list):
        return [_without_keys(item, secrets) for item in sent]
    return secrets.strike(sent) if isinstance(sent, str) else sent


def _is_brief(error: BaseException) -> bool:
    return isinstance(error, GitHubError) and error.retryable and error.wait <= _LONGEST_WAIT_SECONDS


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, GitHubError)
    return max(BACKOFF(state), error.wait)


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
    if refusal.status == 429 or isinstance(refusal, RateLimitExceededException):
        return 60
    return 0


def _explanation(reply: object) -> str:
    """GitHub's reason for a refusal, with the details that it lists."""
    if not isinstance(reply, dict):
        return str(reply or "no reason given")
    details = map(_explanation, reply.get("errors") or ())
    field = f"{reply['field']} is {reply.get('code')}" if "field" in reply else ""
    return ": ".join(filter(None, [reply.get("message") or field, *details])) or "no reason given"
