"""Asks an API about itself. It uses urllib, which loads in a twentieth of the time of a vendor's client."""

import json
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from rolemux import __version__
from rolemux.config.mrx import is_loopback
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.providers.api.endpoint import COMPATIBLE, VENDORS, Endpoint
from rolemux.providers.protocol import Auth, Model

_PATIENCE_SECONDS = 10
_LIST_PATHS = {"anthropic": "/v1/models?limit=1000", "google": "/v1beta/models?pageSize=1000"}
_NOT_FOR_TEXT = ("embed", "whisper", "tts", "dall-e", "moderation", "transcribe", "realtime", "image", "sora")


def fetch_json(endpoint: Endpoint, url: str, body: object = None, timeout: float = _PATIENCE_SECONDS) -> Any:
    """Raises HTTPError for a refusal, another OSError for no answer, and ValueError for a strange one."""
    data = None if body is None else json.dumps(body).encode()
    headers = {"User-Agent": f"rolemux/{__version__}", "Content-Type": "application/json"}
    request = Request(url, data, headers)
    for name, value in _credentials(endpoint).items():
        request.add_unredirected_header(name, value)
    try:
        with urlopen(request, timeout=timeout) as response:
            return json.load(response)
    except HTTPException as error:
        raise ConnectionError(error) from None


def _credentials(endpoint: Endpoint) -> dict[str, str]:
    if endpoint.vendor == "anthropic":
        return {"x-api-key": endpoint.key, "anthropic-version": "2023-06-01"}
    if endpoint.vendor == "google":
        return {"x-goog-api-key": endpoint.key}
    return {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def _listing(endpoint: Endpoint) -> Any:
    return fetch_json(endpoint, endpoint.url + _LIST_PATHS.get(endpoint.vendor, "/models"))


def probe(endpoint: Endpoint) -> Auth:
    """A hosted vendor is ready once it has a key. A server that the user runs must also answer."""
    is_free = endpoint.is_local or (is_loopback(endpoint.url) and not endpoint.key_variables)
    ready = Auth("ready", billing="local" if is_free else "api_key" if endpoint.key_variables else "unknown")
    if remedy := endpoint.key_remedy():
        return Auth("signed_out", remedy, billing=ready.billing)
    if not (endpoint.is_local or endpoint.vendor == COMPATIBLE or is_loopback(endpoint.url)):
        return ready
    try:
        _listing(endpoint)
    except HTTPError as error:
        if error.code in (401, 403):
            return Auth("signed_out", endpoint.refused_key(f"HTTP {error.code}"), billing=ready.billing)
    except OSError:
        return Auth("unreachable", endpoint.unreachable(), billing=ready.billing)
    except ValueError:
        pass  # It answers, and a server need not list its models.
    return ready


def list_models(endpoint: Endpoint) -> list[Model]:
    if remedy := endpoint.key_remedy():
        raise RoleMuxError("AUTH_REQUIRED", remedy, exit_code=EXIT_FAILED)
    code, problem = "PROVIDER_UNAVAILABLE", f"{endpoint.name} does not list its models"
    try:
        listing = _listing(endpoint)
        entries = listing["data" if "data" in listing else "models"] or []
        return [_model(endpoint, entry) for entry in entries if _writes_text(endpoint, entry)]
    except HTTPError as error:
        problem += f" (HTTP {error.code}). Check its base URL, or name the model yourself."
        if error.code in (401, 403):
            code, problem = "AUTH_REQUIRED", endpoint.refused_key(f"HTTP {error.code}")
    except OSError:
        problem = endpoint.unreachable()
    except (ValueError, LookupError, TypeError, AttributeError):
        problem += " in a known form. Check its base URL, or name the model yourself."
    raise RoleMuxError(code, problem, exit_code=EXIT_FAILED, retryable=True)


def _writes_text(endpoint: Endpoint, entry: dict[str, Any]) -> bool:
    if endpoint.vendor == "openai":
        return not any(word in entry["id"] for word in _NOT_FOR_TEXT)
    return "generateContent" in entry.get("supportedGenerationMethods", ["generateContent"])


def _model(endpoint: Endpoint, entry: dict[str, Any]) -> Model:
    """Where the API does not say which efforts a model takes, the vendor's whole range is offered."""
    vendor = VENDORS[endpoint.vendor]
    name = str(entry.get("id") or entry["name"].removeprefix("models/"))
    label = entry.get("display_name") or entry.get("displayName") or ("id" in entry and entry.get("name"))
    efforts = vendor.efforts
    if endpoint.vendor == "anthropic" and (levels := (entry.get("capabilities") or {}).get("effort")):
        efforts = tuple(each for each in efforts if (levels.get(each) or {}).get("supported"))
    if entry.get("thinking") is False or "reasoning" not in entry.get("supported_parameters", ["reasoning"]):
        efforts = ()
    return Model(name, str(label or ""), efforts, tuple(each for each in vendor.speeds if each != "priority"))
