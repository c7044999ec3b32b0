"""Sends a turn through a private pxpipe, a proxy that may turn bulky request text into images."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import structs

from rolemux.config.schema import ProviderSettings
from rolemux.credentials import redacted
from rolemux.process.child import Child, Stopped
from rolemux.process.environment import worker_env
from rolemux.providers.agent_process import json_object
from rolemux.providers.protocol import Events, Failed, ModelTurn, Notice, Provider, Turn
from rolemux.text import counted, listed, one_line

START_SECONDS = 20
_LOG_SECONDS = 2
_MODEL_PATHS = ("/messages", "/responses", "/chat/completions")


class _NotStarted(Exception):
    pass


def through_pxpipe(provider: Provider, name: str, settings: ProviderSettings, turn: Turn) -> Events:
    """`provider.run`, by way of pxpipe when it is installed and speaks the provider's API."""
    program = shutil.which("pxpipe")
    upstream = _upstream(provider, name, settings) if program and not turn.base_url else None
    if not (program and upstream):
        yield from provider.run(turn)
        return
    # pxpipe knows an OpenAI request by its own path, and appends that path to the upstream.
    path = next((end for end in ("/v1", "/backend-api/codex") if upstream.endswith(end)), "")
    log = turn.scratch / "pxpipe" / "events.jsonl"
    with ExitStack() as running:
        try:
            url = running.enter_context(_instance(program, upstream.removesuffix(path), log, turn))
        except (_NotStarted, OSError) as error:
            if not turn.stop.is_set():
                yield Notice("PXPIPE_DIRECT", f"pxpipe did not start ({error}), so this turn went direct.")
                yield from provider.run(turn)
            return
        yield from _reported(provider.run(structs.replace(turn, base_url=url + path)), log, turn)


def _upstream(provider: Provider, name: str, settings: ProviderSettings) -> str | None:
    url: str | None = None
    if settings.kind is None and name in ("anthropic", "openai"):
        from rolemux.providers.api.endpoint import find_endpoint

        url = find_endpoint(name, settings, os.environ).url
    elif hasattr(provider, "proxiable_url"):
        url = provider.proxiable_url()
    # A proxy drops what only the client would have added from the address.
    return url.rstrip("/") if url and not (urlsplit(url).query or urlsplit(url).username) else None


@contextmanager
def _instance(program: str, upstream: str, log: Path, turn: Turn) -> Iterator[str]:
    """The address of a pxpipe that is listening, and that ends with the block."""
    import socket

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # Both upstreams are this one, so that no request and no key can reach another vendor.
    env = worker_env({"ANTHROPIC_UPSTREAM": upstream, "OPENAI_UPSTREAM": upstream})
    env |= {"HOST": "127.0.0.1", "PORT": str(port), "PXPIPE_LOG": str(log)}
    env.pop("OPENAI_API_KEY", None)  # It would replace the client's key.
    # Into a file, since nobody reads a pipe while the turn runs.
    output = log.with_name("output.txt")
    command = ["/bin/sh", "-c", 'exec "$0" >"$1" 2>&1', program, str(output)]
    log.parent.mkdir(exist_ok=True)
    output.write_bytes(b"")
    log.unlink(missing_ok=True)
    url = f"http://127.0.0.1:{port}"
    with ExitStack() as running:
        running.callback(output.unlink)
        running.callback(log.unlink, missing_ok=True)
        try:
            child = Child(
                command, cwd=log.parent, env=env, scratch=log.parent, stop=turn.stop, timeout=START_SECONDS
            )
            moments = running.enter_context(child).chunks()
            if not any(f"listening on {url}".encode() in output.read_bytes() for _ in moments):
                said = redacted(output.read_text(errors="replace"))
                raise _NotStarted(one_line(f"exit code {child.exit_code} {said}", 200))
        except Stopped:
            raise _NotStarted(f"it was not listening after {START_SECONDS} seconds") from None
        yield url


def _reported(events: Events, log: Path, turn: Turn) -> Events:
    answered = 0
    with closing(events):
        for event in events:
            answered += isinstance(event, ModelTurn)
            if isinstance(event, Failed) and event.code == "PROVIDER_UNAVAILABLE":
                hint = "This turn went through pxpipe; `pxpipe = false` in the configuration goes direct."
                event = structs.replace(event, message=f"{event.message} {hint}")
            yield event
    # pxpipe logs a request only after it has passed on the response.
    deadline = time.monotonic() + _LOG_SECONDS
    while len(requests := _answered_requests(log)) < answered and time.monotonic() < deadline:
        if turn.stop.wait(0.02):
            return
    if answered:
        yield _verdict(requests)


def _answered_requests(log: Path) -> list[dict[str, Any]]:
    with suppress(FileNotFoundError):
        return [
            entry
            for entry in map(json_object, log.read_bytes().splitlines())
            if entry.get("method") == "POST"
            and str(entry.get("path")).partition("?")[0].endswith(_MODEL_PATHS)
            and entry.get("status") in range(200, 300)
        ]
    return []


def _verdict(requests: list[dict[str, Any]]) -> Notice:
    total = counted(len(requests), "request")
    if imaged := [entry for entry in requests if entry.get("compressed") and entry.get("image_count")]:
        images = counted(sum(entry["image_count"] for entry in imaged), "image")
        warning = "A model can misread exact strings in them."
        return Notice(
            "PXPIPE_IMAGED", f"pxpipe put text of {len(imaged)} of {total} into {images}. {warning}"
        )
    if not requests:
        return Notice("PXPIPE_UNKNOWN", "pxpipe logged no request, so whether it made images is unknown.")
    reasons = {one_line(str(entry["reason"]).partition(" (")[0]) for entry in requests if entry.get("reason")}
    why = f" ({listed(sorted(reasons))})" if reasons else ""
    return Notice("PXPIPE_TEXT", f"pxpipe passed {total} as text{why}.")
