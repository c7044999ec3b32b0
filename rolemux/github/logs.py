"""What a failed check printed: the end of its failing step's log, and what else GitHub knows of it."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice

import httpx2
from msgspec import Struct

from rolemux.github.api import GitHubError, as_struct
from rolemux.github.pulls import Pulls
from rolemux.github.rules import Check, state_of
from rolemux.network import client_options
from rolemux.text import decode_leniently, without_middle

_LOG_CHARACTERS, _SUMMARY_CHARACTERS = 12_000, 4_000
# Far more than is shown, so that a key of many lines is still whole when the keys are struck.
_BYTES_KEPT = 128 * 1024
_LINE_BYTES = 4 * 1024
_MOST_ANNOTATIONS = 20
_DOWNLOAD_SECONDS = 30
_TIME = re.compile(rb"(?:\xef\xbb\xbf)?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)[.\d]*Z ")


class _Step(Struct):
    name: str = ""
    status: str = ""
    conclusion: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None


class _Job(Struct):
    steps: list[_Step] = []


class _Annotation(Struct):
    path: str
    start_line: int
    message: str | None = None


def output_of(pulls: Pulls, check: Check, clean: Callable[[str], str]) -> str:
    """All that tells why a check failed, within a bound. `clean` strikes keys, before anything is cut."""
    told = clean("\n".join([check.url, check.summary, *_annotations(pulls, check)]))
    parts = [without_middle(told.strip(), _SUMMARY_CHARACTERS)]
    if check.job is not None:
        parts.append(_log(pulls, check.job, clean))
    return "\n\n".join(filter(None, parts)) or "GitHub has no output for it."


def _annotations(pulls: Pulls, check: Check) -> list[str]:
    if check.check_run is None:
        return []
    pages = pulls.github_repo.get_check_run(check.check_run).get_annotations()
    try:
        found = pulls.api.send(
            lambda: [as_struct(each, _Annotation) for each in islice(pages, _MOST_ANNOTATIONS)]
        )
    except GitHubError as error:
        if error.code != "GITHUB_REFUSED":
            raise
        return []
    return [f"{each.path}:{each.start_line}: {each.message or ''}" for each in found]


def _log(pulls: Pulls, job_id: int, clean: Callable[[str], str]) -> str:
    repo = pulls.github_repo
    try:
        steps = pulls.api.read(repo.get_workflow_job(job_id), _Job).steps
        step = next((each for each in steps if state_of(each.status, each.conclusion) == "failed"), _Step())
        # A link lasts for one minute, so each attempt asks for a new one.
        log = pulls.api.send(lambda: _download(pulls, repo.get_workflow_job(job_id).logs_url(), step))
    except GitHubError as error:
        if error.code not in ("GITHUB_REFUSED", "GITHUB_UNAVAILABLE"):
            raise
        return "Its log could not be read. It may have expired."
    log = clean(log)
    if len(log) > _LOG_CHARACTERS:
        log = f"[... earlier lines cut ...]\n{log[-_LOG_CHARACTERS:]}"
    heading = f"The log of the step {clean(step.name)!r}:" if step.name else "The job's log:"
    return f"{heading}\n{log}"


def _download(pulls: Pulls, link: str, step: _Step) -> str:
    """Reads a log from where GitHub stores it. That is another host, so this client has no token."""
    if not link.startswith(("https://", pulls.api.url.partition("//")[0])):
        raise GitHubError("GITHUB_REFUSED", "The link to a log is not an https address.")
    with (
        httpx2.Client(**client_options(link), timeout=_DOWNLOAD_SECONDS) as client,
        client.stream("GET", link) as response,
    ):
        if response.status_code != 200:
            raise GitHubError("GITHUB_UNAVAILABLE", f"The link to a log answered {response.status_code}.")
        return decode_leniently(b"\n".join(_end_of_step(_lines(response.iter_bytes()), step)))


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A stream's lines. A very long one is cut between two words, since half a key would not be found."""
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        rest = rest[: _LINE_BYTES + 1]
        yield from map(_shortened, whole)
    yield _shortened(rest)


def _shortened(line: bytes) -> bytes:
    if len(line) <= _LINE_BYTES:
        return line
    return line[:_LINE_BYTES].rpartition(b" ")[0] + b" [... cut ...]"


def _end_of_step(lines: Iterable[bytes], step: _Step) -> Iterable[bytes]:
    """The last lines that a job logged while `step` ran, without their times."""
    first, last = _as_logged(step.started_at), _as_logged(step.completed_at)
    kept: deque[bytes] = deque()
    size, has_begun = 0, False
    for line in lines:
        if time := _TIME.match(line):
            if has_begun and last and time[1] > last:
                break
            if not has_begun and time[1] >= first:
                kept.clear()
                size, has_begun = 0, True
            line = line[time.end() :]
        kept.append(line)
        size += len(line) + 1
        while size > _BYTES_KEPT:
            size -= len(kept.popleft()) + 1
    # A step's times are whole seconds, so the next steps may have begun within its last one.
    errors = [number for number, line in enumerate(kept, 1) if line.startswith(b"##[error]")]
    return islice(kept, errors[-1]) if errors else kept


def _as_logged(moment: datetime | None) -> bytes:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S").encode() if moment else b""
