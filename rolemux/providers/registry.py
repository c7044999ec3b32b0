"""Finds a provider by name. Each module is imported only when used, and offers `create(name, settings)`."""

import shutil
from importlib import import_module
from typing import TYPE_CHECKING

from rolemux.config.schema import Config, ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.providers.protocol import Provider
from rolemux.tasks.roles import Profile
from rolemux.text import closest_spelling, nearest

if TYPE_CHECKING:
    from rolemux.sandbox.choosing import Choice

# name: (module, program)
AGENT_CLIS = {
    "claude": ("claude", "claude"),
    "codex": ("codex", "codex"),
    "copilot": ("copilot", "copilot"),
    "antigravity": ("antigravity", "agy"),
    "opencode": ("acp", "opencode"),
    "gemini": ("acp", "gemini"),
}
MODEL_APIS = ("openai", "anthropic", "google", "ollama", "lmstudio", "openrouter")
_MODULE_OF_KIND = {"acp": "acp", "openai": "api"}


def provider_names(config: Config) -> list[str]:
    return list(dict.fromkeys([*AGENT_CLIS, *MODEL_APIS, *config.provider_names]))


def installed_clis() -> list[str]:
    return [name for name, (_, program) in AGENT_CLIS.items() if shutil.which(program)]


def check_provider_name(name: str, config: Config, where: str = "") -> None:
    if name not in (known := provider_names(config)):
        raise RoleMuxError(
            "BAD_CONFIG",
            f"{where}{name!r} is not a provider.{nearest(name, known)} Choose from {', '.join(known)}, "
            f'or define [providers.{name}] with kind = "openai" or "acp".',
        )


def check_provider(name: str, config: Config, where: str = "") -> None:
    """Raises UNTRUSTED when a repository's file redirects this provider and nobody has trusted that."""
    check_provider_name(name, config, where)
    _module(name, config.provider(name))
    refuse_a_mistyped_table(name, config)


def refuse_a_mistyped_table(name: str, config: Config) -> None:
    """Ignoring it would send requests past the gateway that it names."""
    built_in = [*AGENT_CLIS, *MODEL_APIS]
    for table, settings in config.values.providers.items():
        if not (settings.kind or table in built_in) and closest_spelling(table, built_in) == name:
            raise RoleMuxError(
                "BAD_CONFIG",
                f"[providers.{table}] names no provider. Did you mean {name!r}? Correct its name, "
                'or add kind = "openai" or kind = "acp" if it is a new one.',
            )


def open_provider(name: str, config: Config) -> Provider:
    check_provider(name, config)
    return create_provider(name, config.provider(name))


def require_confinement(profile: Profile, config: Config, choice: "Choice") -> None:
    """Raises NO_SANDBOX, with the remedy, if this profile's provider cannot fill a role on this machine."""
    from rolemux.providers.agent_cli import AgentCli

    provider = open_provider(profile.provider, config)
    if isinstance(provider, AgentCli):
        provider.require_confinement(choice.sandbox, choice.remedy)


def create_provider(name: str, settings: ProviderSettings) -> Provider:
    provider: Provider = import_module(f"rolemux.providers.{_module(name, settings)}").create(name, settings)
    return provider


def _module(name: str, settings: ProviderSettings) -> str:
    if settings.kind:
        return _MODULE_OF_KIND[settings.kind]
    if name in AGENT_CLIS:
        return AGENT_CLIS[name][0]
    if name in MODEL_APIS:
        return "api"
    raise RoleMuxError(
        "BAD_CONFIG",
        f'[providers.{name}] names a new provider, so add kind = "openai" or kind = "acp" to it.',
    )
