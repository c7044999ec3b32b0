"""Which way is looser, for every key of a file that a repository can bring.

A repository may tighten the person's settings freely. Whatever this module calls looser needs trust.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from rolemux.config.mrx import DEFAULT_DATABASE, MrxFile, is_loopback
from rolemux.config.schema import CONFIG_ROLES, Config, ConfigFile, ProviderSettings, SandboxSettings

Table = Mapping[str, Any]
_LOCAL_SERVERS = ("ollama", "lmstudio")
_BILLED_APIS = ("openai", "anthropic", "google", "openrouter")
# Here the first part of a model's name says which vendor gets the request.
_ROUTERS = ("openrouter", "opencode")
# For each mode, those that allow nothing more.
_AS_STRICT = {
    "off": ("off", "auto", "required", "no_shell"),
    "auto": ("auto", "required", "no_shell"),
    "required": ("required",),
    "no_shell": ("no_shell",),
}


class Chosen(Struct, frozen=True):
    """Where the person has agreed to send code."""

    providers: frozenset[str] = frozenset()
    """With any model. A server on this machine needs no entry."""
    destinations: frozenset[str] = frozenset()
    any_agent_cli: bool = False

    def allows(self, provider: str, model: str) -> bool:
        destination = _destination(provider, model)
        if destination in _LOCAL_SERVERS or destination in self.destinations or provider in self.providers:
            return True
        return self.any_agent_cli and provider not in (*_BILLED_APIS, *_LOCAL_SERVERS)


def _destination(provider: str, model: str) -> str:
    if provider in _ROUTERS:
        return f"{provider}/{model.partition('/')[0]}"
    if provider == "ollama" and model.lower().endswith((":cloud", "-cloud")):
        return "ollama/cloud"
    return provider


class Change(Struct, frozen=True):
    """One value of a repository's file, beside the person's."""

    value: Any
    own: Any
    table: Table
    """The table that holds the value, laid over the person's."""
    chosen: Chosen


def _neither_way(_: Change) -> bool:
    return False


def _any_other(change: Change) -> bool:
    return bool(change.value != change.own)


def _another_command(change: Change) -> bool:
    return bool(change.value) and _any_other(change)


def _on(change: Change) -> bool:
    return change.value and not change.own


def _off(change: Change) -> bool:
    return change.own and not change.value


def _higher(change: Change) -> bool:
    return bool(change.value > change.own)


def _higher_or_unlimited(change: Change) -> bool:
    """For a limit that 0 turns off."""
    return bool(change.own) and (not change.value or _higher(change))


def _one_more(change: Change) -> bool:
    return not set(change.value) <= set(change.own)


def _one_more_or_fewer(change: Change) -> bool:
    return set(change.value) != set(change.own)


def _weaker_mode(change: Change) -> bool:
    return SandboxSettings(mode=change.value).mode not in _AS_STRICT[change.own]


def _unchosen_provider(change: Change) -> bool:
    provider = change.table.get("provider")
    return provider is not None and not change.chosen.allows(provider, change.table.get("model") or "")


def _unchosen_fallback(change: Change) -> bool:
    return not all(change.chosen.allows(*label.split("/", 1)) for label in change.value)


def _weaker_or_unchosen_panel(change: Change) -> bool:
    seats = {(member["provider"], member["model"]) for member in change.value}
    if any((member["provider"], member["model"]) not in seats for member in change.own):
        return True
    return not all(change.chosen.allows(*model) for model in _models_of(change.value))


def _unchosen_address(change: Change) -> bool:
    """An mrx model's `baseUrl`. Even on this machine it must not be sent a key of the person's."""
    if change.value == change.own and change.table["provider"] in change.chosen.destinations:
        return False
    needs_no_key = change.table["provider"] in _LOCAL_SERVERS or "apiKey" in change.table
    return not (is_loopback(change.value) and needs_no_key)


def _unchosen_mrx_provider(change: Change) -> bool:
    return "baseUrl" not in change.table and _unchosen_provider(change)


def _another_account(change: Change) -> bool:
    """An mrx model's `apiKey`, whose owner may be able to read what is sent with it."""
    stays_here = _destination(change.table["provider"], change.table["model"]) in _LOCAL_SERVERS
    return "baseUrl" not in change.table and not stays_here and _any_other(change)


LOOSER: dict[str, Callable[[Change], bool]] = {
    "review_max_rounds": _higher_or_unlimited,
    "provider_turn_timeout_seconds": _higher_or_unlimited,
    "task_max_tokens": _higher_or_unlimited,
    "max_parallel": _higher,
    "sign": _off,
    "signoff": _on,  # It certifies something in the person's name.
    "wait_on_limit_seconds": _higher,
    "notify": _another_command,
    "pxpipe": _on,
    "checks": _one_more_or_fewer,
    "check_timeout_seconds": _higher_or_unlimited,
    "panel": _weaker_or_unchosen_panel,
    "profiles.*.provider": _unchosen_provider,
    "profiles.*.model": _unchosen_provider,
    "profiles.*.effort": _neither_way,
    "profiles.*.speed": _neither_way,
    "profiles.*.temperature": _neither_way,
    "profiles.*.max_tokens": _higher_or_unlimited,
    "profiles.*.fallback": _unchosen_fallback,
    "budgets.*.max_turns": _higher_or_unlimited,
    "budgets.*.max_tool_calls": _higher_or_unlimited,
    "budgets.*.timeout_seconds": _higher_or_unlimited,
    "budgets.*.max_output_bytes": _higher_or_unlimited,
    "providers.*.kind": _any_other,
    "providers.*.command": _any_other,
    "providers.*.base_url": _any_other,
    "providers.*.api_key_env": _any_other,
    "providers.*.aliases": _any_other,
    "providers.*.asks_first": _on,
    "github.remote": _any_other,
    "github.repository": _any_other,
    "github.api_url": _any_other,
    "github.review_bots": _one_more,
    "chat.default_mode": _neither_way,
    "chat.session_memory": _on,
    "chat.session_db_path": _any_other,
    "chat.show_reasoning": _neither_way,
    "chat.stream": _neither_way,
    "tools.shell": _on,
    "tools.file_system": _on,
    "tools.web_fetch": _on,
    "tools.web_fetch_private": _on,
    "worktree.default": _off,
    "worktree.setup": _another_command,
    "worktree.root": _any_other,
    "sandbox.mode": _weaker_mode,
    "sandbox.checks": _off,
    "sandbox.network": _on,
    "sandbox.ports": _one_more,
    "sandbox.hosts": _one_more,
    "sandbox.readable": _one_more,
    "sandbox.writable": _one_more,
    "sandbox.hidden": _neither_way,  # A repository's list is added to the person's.
    "sandbox.variables": _one_more,
    "evidence.seconds": _higher_or_unlimited,  # With 0 no test is tried, which is looser too.
    "evidence.tests": _neither_way,
    # mrx's file, which also has the `tools` above.
    "default_mode": _neither_way,
    "session_memory": _on,
    "session_db_path": _any_other,
    "display.show_reasoning": _neither_way,
    "display.stream": _neither_way,
    "models.*.provider": _unchosen_mrx_provider,
    "models.*.model": _unchosen_mrx_provider,
    "models.*.temperature": _neither_way,
    "models.*.maxTokens": _higher_or_unlimited,
    "models.*.apiKey": _another_account,
    "models.*.baseUrl": _unchosen_address,
}
# Tables of tables, by a role's or a provider's name.
_BY_NAME = ("profiles", "budgets", "providers", "models")


def settings_in(table: Table) -> dict[str, Any]:
    """A file's values as they are trusted: by dotted key, with a profile or the like as one value."""
    found: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict) and key != "github":
            found |= {f"{key}.{name}": item for name, item in value.items()}
        else:
            found[key] = value
    return found


def looser_settings(table: Table, own_table: Table, *, may_pick_programs: bool = False) -> dict[str, Any]:
    """The settings of a repository's RoleMux file that allow more than the person's own file does.

    `may_pick_programs` leaves it the choice among what the person has installed: agent CLIs, and pxpipe.
    """
    own = _in_full(own_table)
    own["pxpipe"] |= may_pick_programs
    for name in table.get("providers", {}):
        own["providers"].setdefault(name, _plain(ProviderSettings()))
    # A provider that the file itself redirects or defines is judged there, and refused until it is trusted.
    redirected = _looser_keys({"providers": table.get("providers", {})}, own, Chosen())
    chosen = Chosen(
        frozenset([*own_table.get("providers", {}), *(key.removeprefix("providers.") for key in redirected)]),
        _destinations_in(own_table),
        any_agent_cli=may_pick_programs,
    )
    looser = _looser_keys(table, own, chosen)
    return {key: value for key, value in settings_in(table).items() if key in looser}


def looser_mrx_settings(settings: MrxFile, own_table: Table, own_mrx: MrxFile | None) -> dict[str, Any]:
    """The same for a folder's mrx file. It replaces the person's settings, so its defaults count too."""
    destinations = _destinations_in(own_table)
    if own_mrx:
        own = _plain(own_mrx)
        destinations |= {_destination(model.provider, model.model) for model in own_mrx.models.values()}
    else:
        values = _in_full(own_table)
        own = {"tools": values["tools"], "session_memory": values["chat"]["session_memory"]}
    table = _plain(settings)
    if settings.session_db_path == DEFAULT_DATABASE:
        del table["session_db_path"]
    for role, model in table["models"].items():
        table["models"][role] = {key: value for key, value in model.items() if value is not None}
    looser = _looser_keys(table, own, Chosen(frozenset(own_table.get("providers", {})), destinations))
    return {key: value for key, value in settings_in(table).items() if key in looser}


def _looser_keys(table: Table, own: Table, chosen: Chosen) -> set[str]:
    """The keys, as `settings_in` gives them, that hold a looser value."""
    looser = set()
    for key, setting in settings_in(table).items():
        head, _, name = key.partition(".")
        if head in _BY_NAME:
            prefix, values, own_values = f"{head}.*.", setting, own.get(head, {}).get(name, {})
        elif head == "github":
            prefix, values, own_values = "github.", setting, own[head]
        elif name:
            prefix, values, own_values = f"{head}.", {name: setting}, own.get(head, {})
        else:
            prefix, values, own_values = "", {key: setting}, own
        # A profile that names no provider adds to the person's.
        whole = values if "provider" in values else {**own_values, **values}
        for leaf, value in values.items():
            if LOOSER[prefix + leaf](Change(value, own_values.get(leaf), whole, chosen)):
                looser.add(key)
    return looser


def _in_full(own_table: Table) -> dict[str, Any]:
    """The person's settings, with every default and every role's budget."""
    config = Config(msgspec.convert(own_table, ConfigFile))
    budgets = {role: _plain(config.budget(role)) for role in CONFIG_ROLES}
    return _plain(config.values) | {"budgets": budgets}


def _plain(settings: Struct) -> dict[str, Any]:
    """As a file's table would hold them: with lists, not tuples."""
    return msgspec.json.decode(msgspec.json.encode(settings), type=dict[str, Any])


def _destinations_in(table: Table) -> frozenset[str]:
    profiles = [*table.get("profiles", {}).values(), *table.get("panel", ())]
    return frozenset(_destination(*model) for model in _models_of(profiles))


def _models_of(profiles: list[Table]) -> Iterator[tuple[str, str]]:
    """The provider and the model of each profile, and of each of its fallbacks."""
    for profile in profiles:
        if "provider" in profile:
            yield profile["provider"], profile.get("model", "")
        for label in profile.get("fallback", ()):
            provider, _, model = label.partition("/")
            yield provider, model
