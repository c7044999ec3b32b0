"""Builds the pydantic-ai model of one vendor, with settings that reach the wire or are refused."""

import os
import threading
from typing import Any, cast

from httpx2 import AsyncClient
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings

from rolemux.providers.api.endpoint import VENDORS, Endpoint
from rolemux.providers.api.failures import Refusal
from rolemux.tasks.roles import Profile

_NO_KEY = "none"
# Parallel units would enter the library's import cycles at different points, and meet half a module.
_IMPORTING = threading.Lock()
_SERVICE_TIERS = {"standard": "default", "fast": "priority"}

Settings = dict[str, Any]


def open_model(endpoint: Endpoint, profile: Profile, http: AsyncClient) -> tuple[Model, ModelSettings]:
    if profile.speed not in (None, "standard", *VENDORS[endpoint.vendor].speeds):
        raise _unavailable(profile, "speed", VENDORS[endpoint.vendor].speeds)
    # The clients' own retries wait for hours, or ignore the server's advice. retries.py does it for all.
    settings: Settings = {"max_retries": 0}
    if profile.max_tokens:
        settings["max_tokens"] = profile.max_tokens
    if profile.temperature is not None:
        # For some models the library leaves its own setting out. This way the API takes it or refuses it.
        if endpoint.vendor == "google":
            settings["temperature"] = profile.temperature
        else:
            settings["extra_body"] = {"temperature": profile.temperature}
    build = {"anthropic": _anthropic, "google": _google, "openai": _openai}.get(endpoint.vendor, _compatible)
    with _IMPORTING:
        return build(endpoint, profile, settings, http), cast(ModelSettings, settings)


def _unavailable(profile: Profile, setting: str, choices: tuple[str, ...] = ()) -> Refusal:
    remedy = f"Choose from {', '.join(choices)}" if choices else "Remove it from the profile"
    message = f"{profile.label} has no {setting} {getattr(profile, setting)!r}. {remedy}."
    return Refusal("PROVIDER_UNAVAILABLE", message)


def _set_tier(profile: Profile, settings: Settings) -> None:
    if profile.speed:
        settings["service_tier"] = _SERVICE_TIERS.get(profile.speed, profile.speed)


def _anthropic(endpoint: Endpoint, profile: Profile, settings: Settings, http: AsyncClient) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(base_url=endpoint.url, api_key=endpoint.key, http_client=http)
    model = AnthropicModel(profile.model, provider=provider)
    settings["cache"] = True
    if profile.effort:
        settings["anthropic_effort"] = profile.effort
    if profile.speed == "fast":
        if not model.profile.get("anthropic_supports_fast_speed"):
            raise _unavailable(profile, "speed")
        settings["anthropic_speed"] = "fast"
    if profile.temperature is not None:
        # Later versions of the API have no temperature, and neither have some models.
        settings["extra_headers"] = {"anthropic-version": "2023-06-01"}
        kept, _ = model.prepare_request(cast(ModelSettings, settings), ModelRequestParameters())
        if not (kept or {}).get("extra_body"):
            raise _unavailable(profile, "temperature")
    return model


def _google(endpoint: Endpoint, profile: Profile, settings: Settings, http: AsyncClient) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    if profile.effort:
        if profile.effort not in VENDORS["google"].efforts:
            raise _unavailable(profile, "effort", VENDORS["google"].efforts)
        settings["google_thinking_config"] = {"thinking_level": profile.effort, "include_thoughts": True}
    _set_tier(profile, settings)
    # The client also makes a blocking twin, which is never used, but fails on a proxy that it does not know.
    options = HttpOptions(
        base_url=endpoint.url,
        api_version=os.environ.get("GOOGLE_GENAI_API_VERSION") or "v1beta",
        httpx_async_client=http,
        client_args={"trust_env": False},
        timeout=int((http.timeout.read or 0) * 1000),
    )
    client = Client(vertexai=False, api_key=endpoint.key, http_options=options)
    return GoogleModel(profile.model, provider=GoogleProvider(client=client))


def _openai(endpoint: Endpoint, profile: Profile, settings: Settings, http: AsyncClient) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from rolemux.providers.api.chat_stream import RUNNING_TOTALS, ChatModel

    provider = OpenAIProvider(base_url=endpoint.url, api_key=endpoint.key, http_client=http)
    if profile.effort:
        settings["openai_reasoning_effort"] = profile.effort
    _set_tier(profile, settings)
    # Recent models reason with tools only on the Responses API, which most gateways do not have.
    traits = provider.model_profile(profile.model) or {}
    needs_responses_api = traits.get("openai_chat_function_tools_require_reasoning_off")
    if endpoint.url == VENDORS["openai"].url or needs_responses_api:
        settings["openai_store"] = False
        return OpenAIResponsesModel(profile.model, provider=provider)
    return ChatModel(profile.model, provider=provider, profile=RUNNING_TOTALS)


def _compatible(endpoint: Endpoint, profile: Profile, settings: Settings, http: AsyncClient) -> Model:
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    from rolemux.providers.api.chat_stream import RUNNING_TOTALS, ChatModel, OllamaChatModel

    # Given no key, the client would look for one in the environment.
    url, key = endpoint.url, endpoint.key or _NO_KEY
    settings["extra_headers"] = _without_openai_headers(key)
    if endpoint.vendor == "openrouter":
        return _openrouter(url, key, profile, settings, http)
    if profile.effort:
        settings["openai_reasoning_effort"] = profile.effort
    if endpoint.vendor == "ollama":
        from pydantic_ai.providers.ollama import OllamaProvider

        ollama = OllamaProvider(base_url=url, api_key=key, http_client=http)
        return OllamaChatModel(profile.model, provider=ollama, profile=RUNNING_TOTALS)
    # Local servers obey max_tokens, and some ignore its newer name.
    traits = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
    provider = OpenAICompatibleProvider(
        endpoint.name, base_url=url, api_key=key, http_client=http, profile=traits
    )
    return ChatModel(profile.model, provider=provider, profile=RUNNING_TOTALS)


def _without_openai_headers(key: str) -> dict[str, object]:
    """Headers that cancel those which the client fills from OpenAI's variables, for any other server."""
    from openai import omit

    headers: dict[str, object] = {"OpenAI-Organization": omit, "OpenAI-Project": omit}
    for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"):
        name = line.partition(":")[0].strip()
        if name and name.lower() != "authorization":
            headers[name] = omit
    headers["Authorization"] = f"Bearer {key}"
    return headers


def _openrouter(url: str, key: str, profile: Profile, settings: Settings, http: AsyncClient) -> Model:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    from rolemux.providers.api.chat_stream import RUNNING_TOTALS

    class AnyName(OpenRouterProvider):
        """A provider that takes a model's name without its maker, such as a gateway's alias."""

        @staticmethod
        def model_profile(model_name: str) -> ModelProfile | None:
            return OpenRouterProvider.model_profile(model_name if "/" in model_name else f"any/{model_name}")

    settings |= {"cache": True, "openrouter_usage": {"include": True}}
    if profile.effort:
        settings["openrouter_reasoning"] = {"effort": profile.effort}
    provider = AnyName(base_url=url, api_key=key, http_client=http)
    return OpenRouterModel(profile.model, provider=provider, profile=RUNNING_TOTALS)
