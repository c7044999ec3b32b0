"""What Ollama's own API says about a model. Its OpenAI-style endpoint cuts a long prompt without a word."""

import re
from typing import Any

import httpx2
from msgspec import Struct

from rolemux.providers.api.discovery import fetch_json
from rolemux.providers.api.endpoint import Endpoint

_LOAD_SECONDS = 600
# Roughly what a byte-pair tokenizer makes one token of.
_TOKEN = re.compile(r" ?[A-Z]?[a-z]{1,9}| ?[A-Z]{1,4}|\d| ?[!-/:-@\[-`{-~]{1,3}|\s+| ?[\x80-\u07ff]{1,3}|\S")


class Abilities(Struct, frozen=True):
    context: int | None = None
    """In tokens; None when the server does not say."""
    calls_tools: bool = True


def abilities(endpoint: Endpoint, model: str) -> Abilities:
    shown = _ask(endpoint, "show", {"model": model})
    if shown:
        # Only a loaded model tells the context that it really got, and the turn would load it anyway.
        _ask(endpoint, "generate", {"model": model, "stream": False})
    running = _ask(endpoint, "ps").get("models") or []
    loaded = [each.get("context_length") for each in running if _is(model, each)]
    configured = [int(size) for size in re.findall(r"(?m)^num_ctx\s+(\d+)", shown.get("parameters") or "")]
    trained = [
        size for key, size in (shown.get("model_info") or {}).items() if key.endswith(".context_length")
    ]
    sizes = _sizes(loaded) or _sizes(configured + trained)
    return Abilities(min(sizes, default=None), "tools" in (shown.get("capabilities") or ["tools"]))


def takes_images(endpoint: Endpoint, model: str) -> bool:
    return "vision" in (_ask(endpoint, "show", {"model": model}).get("capabilities") or ["vision"])


def estimated_tokens(text: str) -> int:
    """Ollama has no way to count tokens ahead of a request."""
    return sum(1 for _ in _TOKEN.finditer(text))


def _sizes(values: list[Any]) -> list[int]:
    return [value for value in values if isinstance(value, int) and value > 0]


def _is(model: str, running: dict[str, Any]) -> bool:
    names = {str(running.get(key)).lower() for key in ("name", "model")}
    return not names.isdisjoint({model.lower(), f"{model.lower()}:latest"})


def _ask(endpoint: Endpoint, what: str, body: object = None) -> dict[str, Any]:
    """{} for no answer: the request itself then reports a server that is down or a model that is missing."""
    try:
        answer = fetch_json(endpoint, f"{endpoint.url.removesuffix('/v1')}/api/{what}", body, _LOAD_SECONDS)
    except (httpx2.HTTPError, ValueError):
        return {}
    return answer if isinstance(answer, dict) else {}
