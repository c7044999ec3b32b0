"""Asks an API about itself, without the vendor's client, which takes seconds to load."""

from typing import Any

import httpx2

from rolemux import __version__
from rolemux.config.mrx import is_loopback
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.network import client_options, obstacle
from rolemux.providers.api.endpoint import COMPATIBLE, VENDORS, Endpoint
from rolemux.providers.protocol import Auth, Model

_TIMEOUT_SECONDS = 10
_LIST_PATHS = {"anthropic": "/v1/models?limit=1000", "google": "/v1beta/models?pageSize=1000"}
_NOT_FOR_TEXT = ("embed", "whisper", "tts", "dall-e", "moderation", "transcribe", "realtime", "image", "sora")


def fetch_json(endpoint: Endpoint, url: str, body: object = None, timeout: float = _TIMEOUT_SECONDS) -> Any:
    """The JSON reply to a GET, or to a POST of `body`.

    Raises HTTPStatusError for a refusal, RequestError for no answer, and ValueError for a strange one.
    """
    headers = {"User-Agent": f"rolemux/{__version__}", **_credentials(endpoint)}
    with httpx2.Client(headers=headers, timeout=timeout, **client_options(url)) as client:
        response = client.get(url) if body is None else client.post(url, json=body)
        return response.raise_for_status().json()


def _credentials(endpoint: Endpoint) -> dict[str, str]:
    if endpoint.vendor == "anthropic":
        return {"x-api-key": endpoint.key, "anthropic-version": "2023-06-01"}
    if endpoint.vendor == "google":
        return {"x-goog-api-key": endpoint.key}
    if endpoint.key:
        return {"Authorization": f"Bearer {endpoint.key}"}
    return {}


def _listing(endpoint: Endpoint) -> Any:
    return fetch_json(endpoint, endpoint.url + _LIST_PATHS.get(endpoint.vendor, "/models"))


def probe(endpoint: Endpoint) -> Auth:
    """Whether the API can be used. A hosted one needs a key. A server that the user runs must answer."""
    is_free = endpoint.is_local or (is_loopback(endpoint.url) and not endpoint.key_variables)
    if is_free:
        ready = Auth("ready", billing="local")
    elif endpoint.key_variables:
        ready = Auth("ready", billing="api_key")
    else:
        ready = Auth("ready", billing="unknown")
    if remedy := endpoint.key_remedy():
        return Auth("signed_out", remedy, billing=ready.billing)
    if not (endpoint.is_local or endpoint.vendor == COMPATIBLE or is_loopback(endpoint.url)):
        return ready
    try:
        _listing(endpoint)
    except httpx2.HTTPStatusError as error:
        if (status := error.response.status_code) in (401, 403):
            return Auth("signed_out", endpoint.refused_key(f"HTTP {status}"), billing=ready.billing)
    except httpx2.RequestError as error:
        return Auth("unreachable", endpoint.unreachable(obstacle(endpoint.url, error)), billing=ready.billing)
    except RoleMuxError as error:
        return Auth("unreachable", error.message, billing=ready.billing)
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
    except httpx2.HTTPStatusError as error:
        status = error.response.status_code
        problem += f" (HTTP {status}). Check its base URL, or name the model yourself."
        if status in (401, 403):
            code, problem = "AUTH_REQUIRED", endpoint.refused_key(f"HTTP {status}")
    except httpx2.RequestError as error:
        problem = endpoint.unreachable(obstacle(endpoint.url, error))
    except (ValueError, LookupError, TypeError, AttributeError):
        problem += " in a known form. Check its base URL, or name the model yourself."
    raise RoleMuxError(code, problem, exit_code=EXIT_FAILED, retryable=True)


def _writes_text(endpoint: Endpoint, entry: dict[str, Any]) -> bool:
    if endpoint.vendor == "openai":
        return not any(word in entry["id"] for word in _NOT_FOR_TEXT)
    return "generateContent" in entry.get("supportedGenerationMethods", ["generateContent"])


def _model(endpoint: Endpoint, entry: dict[str, Any]) -> Model:
    """One entry of a listing. If it does not say which efforts the model takes, all are offered."""
    vendor = VENDORS[endpoint.vendor]
    name = str(entry.get("id") or entry["name"].removeprefix("models/"))
    label = entry.get("display_name") or entry.get("displayName") or ("id" in entry and entry.get("name"))
    efforts = vendor.efforts
    if endpoint.vendor == "anthropic" and (levels := (entry.get("capabilities") or {}).get("effort")):
        efforts = tuple(each for each in efforts if (levels.get(each) or {}).get("supported"))
    if entry.get("thinking") is False or "reasoning" not in entry.get("supported_parameters", ["reasoning"]):
        efforts = ()
    speeds = tuple(each for each in vendor.speeds if each != "priority")
    return Model(name, str(label or ""), efforts, speeds)
