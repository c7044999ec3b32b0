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
_MARGIN = 1.25  # With SmolLM2's tokenizer, that count is up to 13% low on code.


class Abilities(Struct, frozen=True):
    context: int | None = None
    """In tokens; None when the server does not say."""
    calls_tools: bool = True


def abilities(endpoint: Endpoint, model: str) -> Abilities:
    shown = _ask(endpoint, "show", {"model": model})
    if shown:
        # Only a loaded model tells the context that it really got, and the turn would load it anyway.
        _ask(endpoint, "generate", {"model": model, "stream": False})
    sizes = _loaded_contexts(endpoint, model) or _declared_contexts(shown)
    return Abilities(min(sizes, default=None), "tools" in (shown.get("capabilities") or ["tools"]))


def _loaded_contexts(endpoint: Endpoint, model: str) -> list[int]:
    sizes = []
    for running in _ask(endpoint, "ps").get("models") or []:
        if _is_named(running, model) and _is_size(running.get("context_length")):
            sizes.append(running["context_length"])
    return sizes


def _declared_contexts(shown: dict[str, Any]) -> list[int]:
    """The context that the Modelfile sets, and the one that the model was trained with."""
    sizes = [int(size) for size in re.findall(r"(?m)^num_ctx\s+([1-9]\d*)", shown.get("parameters") or "")]
    for key, size in (shown.get("model_info") or {}).items():
        if key.endswith(".context_length") and _is_size(size):
            sizes.append(size)
    return sizes


def takes_images(endpoint: Endpoint, model: str) -> bool:
    return "vision" in (_ask(endpoint, "show", {"model": model}).get("capabilities") or ["vision"])


def estimated_tokens(text: str) -> int:
    """A high estimate of the tokens in `text`. Ollama has no way to count them ahead of a request."""
    return round(_MARGIN * sum(1 for _ in _TOKEN.finditer(text)))


def _is_size(value: object) -> bool:
    return isinstance(value, int) and value > 0


def _is_named(running: dict[str, Any], model: str) -> bool:
    names = {str(running.get(key)).lower() for key in ("name", "model")}
    return not names.isdisjoint({model.lower(), f"{model.lower()}:latest"})


def _ask(endpoint: Endpoint, what: str, body: object = None) -> dict[str, Any]:
    """Ollama's reply, or {} for none. The turn's own request reports a dead server or a missing model."""
    try:
        answer = fetch_json(endpoint, f"{endpoint.url.removesuffix('/v1')}/api/{what}", body, _LOAD_SECONDS)
    except (httpx2.HTTPError, ValueError):
        return {}
    return answer if isinstance(answer, dict) else {}
