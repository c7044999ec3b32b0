"""Chooses the configuration of a conversation: one of mrx's files, or RoleMux's own."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct, structs

from rolemux.config import files, mrx
from rolemux.config.disk import read_text
from rolemux.config.mrx_trust import guarded_mrx_settings
from rolemux.config.schema import ChatSettings, Config, ProviderSettings, ToolSettings
from rolemux.config.trust import untrusted_keys
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory
from rolemux.providers.protocol import Provider
from rolemux.providers.registry import (
    check_provider,
    create_provider,
    open_provider,
    provider_names,
    refuse_a_mistyped_table,
)
from rolemux.tasks.roles import Budget, Profile, dashed
from rolemux.text import nearest

ChatRole = Literal["reasoner", "executor", "tool_caller"]
CHAT_ROLES: tuple[ChatRole, ...] = get_args(ChatRole)


class Assignment(Struct, frozen=True):
    """Who fills a role."""

    profile: Profile
    file: Path
    key: str
    """Where `file` names the model, which may be under a role that this one falls back to."""
    open: Callable[[], Provider]
    budget: Budget
    key_variable: str | None = None
    """Where an mrx file's apiKey is kept while the program runs."""

    def explained(self, message: str) -> str:
        """A provider names the variable that it took a key from, and nobody has set this one."""
        if not self.key_variable:
            return message
        hidden = re.sub(r"\$MRX_\w+_API_KEY", "***", message)
        return hidden.replace(self.key_variable, f"{self.key}.apiKey of {self.file}")


class Setup(Struct, frozen=True):
    folder: Path
    files: tuple[Path, ...]
    assignments: dict[ChatRole, Assignment]
    chat: ChatSettings
    guard: Config
    """Knows which keys lack trust. Read `tools` and the database's path through the methods below."""
    tools: ToolSettings
    project_files: tuple[Path | None, ...]
    """The files that may be somebody else's."""
    config: Config
    """RoleMux's own settings, for the sandbox."""

    def assignment(self, role: ChatRole) -> Assignment:
        if role not in self.assignments:
            self.config.require_role(role)
            in_mrx = [f"add models.{role} to {file}, or " for file in self.files if not _is_toml(file)]
            remedy = f"{''.join(in_mrx)}run `rolemux configure --role {dashed(role)}`"
            if not self.assignments:
                remedy += ", or `rolemux init`"
            raise RoleMuxError("BAD_CONFIG", f"No model is set for the {role}: {remedy}.")
        return self.assignments[role]

    def trusted_tools(self) -> ToolSettings:
        self.guard.require(*(f"tools.{name}" for name in ToolSettings.__struct_fields__))
        return self.tools

    def database(self) -> Path | None:
        """The history's file, or None when no history is kept."""
        self.guard.require("chat.session_memory")
        if not self.chat.session_memory:
            return None
        self.guard.require("chat.session_db_path", "session_db_path", "session_memory")
        return self.folder / os.path.expanduser(self.chat.session_db_path)

    def advisories(self) -> tuple[Advisory, ...]:
        chosen: dict[Path, list[str]] = {}
        for role, assignment in self.assignments.items():
            if assignment.file in self.project_files:
                chosen.setdefault(assignment.file, []).append(f"{role} {assignment.profile.label}")
        return tuple(
            Advisory("PROJECT_PROFILES", f"{file} chooses {', '.join(assignments)}.")
            for file, assignments in chosen.items()
        )


def load_setup(folder: Path, named: str | None = None) -> Setup:
    """Reads the settings of `ask` and `chat`.

    A file that the person names is their own choice, unless it is one that the folder brings along.
    """
    foreign = mrx.foreign_mrx_file(folder)
    if named is not None:
        file = folder / os.path.expanduser(named)
        if _is_toml(file):
            return _from_named_toml(file, folder)
        is_foreign = foreign is not None and file.resolve() == foreign.resolve()
        return _from_mrx(foreign if foreign and is_foreign else file, folder, needs_trust=is_foreign)
    if foreign:
        return _from_mrx(foreign, folder, needs_trust=True)
    config = files.load_config(folder)
    if config.values.profiles.keys().isdisjoint({"reasoner", "executor"}) and mrx.home_mrx_file().exists():
        return _from_mrx(mrx.home_mrx_file(), folder, needs_trust=False)
    return _from_toml(config, files.config_files(folder), folder)


def _is_toml(file: Path) -> bool:
    return file.suffix.lower() == ".toml"


def _from_named_toml(file: Path, folder: Path) -> Setup:
    table = files.parse_table(read_text(file), file)
    usual = next((each for each in files.config_files(folder) if each.resolve() == file.resolve()), None)
    config = files.overlaid({usual: table}, folder) if usual else files.overlaid({file: table}, Path("/"))
    setup = _from_toml(config, [file], folder)
    # The file stands alone, but saying nothing of the sandbox must not show what the person has hidden.
    return setup if "sandbox" in table else structs.replace(setup, config=files.load_config(folder))


def _from_toml(config: Config, read: list[Path], folder: Path) -> Setup:
    assignments = {}
    for role in CHAT_ROLES:
        if profile := config.profile(role):
            key = f"profiles.{config.configured_role(role)}"
            opener = partial(_open, role, profile.provider, config)
            assignments[role] = Assignment(profile, config.origins[key], key, opener, config.budget(role))
    values = config.values
    project_files = (config.project_file,)
    return Setup(folder, tuple(read), assignments, values.chat, config, values.tools, project_files, config)


def _open(role: ChatRole, name: str, config: Config) -> Provider:
    """A file named with -c stands alone, but must not lead requests past the user's gateway."""
    config.require_role(role)
    if name not in config.provider_names:
        users = files.load_config(Path("/"))
        refuse_a_mistyped_table(name, users)
        config = users if name in users.provider_names else config
    return open_provider(name, config)


def _from_mrx(file: Path, folder: Path, *, needs_trust: bool) -> Setup:
    settings = mrx.read_mrx(file)
    guard = Config()
    if needs_trust:
        guard = Config(project_file=file, untrusted=untrusted_keys(file, guarded_mrx_settings(settings)))
    # Budgets, providers' settings and the roles that the file lacks come from RoleMux's configuration.
    own = files.load_config(folder)
    assignments = {
        role: _mrx_assignment(file, role, model, guard, own) for role, model in settings.models.items()
    }
    if "executor" in assignments:
        assignments.setdefault(
            "tool_caller", structs.replace(assignments["executor"], budget=own.budget("tool_caller"))
        )
    assignments = _from_toml(own, [], folder).assignments | assignments
    chat = ChatSettings(
        settings.default_mode,
        settings.session_memory,
        settings.session_db_path,
        **structs.asdict(settings.display),
    )
    read = (file, *files.config_files(folder))
    project_files = (guard.project_file, own.project_file)
    return Setup(folder, read, assignments, chat, guard, settings.tools, project_files, own)


def _mrx_assignment(
    file: Path, role: ChatRole, model: mrx.MrxModel, guard: Config, own: Config
) -> Assignment:
    if model.provider not in (known := provider_names(own)):
        hint = nearest(model.provider, known) or f" Choose from {', '.join(known)}."
        raise RoleMuxError("BAD_CONFIG", f"{file}: models.{role}.provider names no provider.{hint}")
    variable = None
    if model.api_key:
        # The environment is where providers look for a key, and where output is cleaned of them.
        variable = f"MRX_{role.upper()}_API_KEY"
        os.environ[variable] = model.api_key

    def open_it() -> Provider:
        guard.require(f"models.{role}", f"models.{role}.baseUrl")
        check_provider(model.provider, own)
        return create_provider(model.provider, _with_mrx(own.provider(model.provider), model, variable))

    profile = Profile(model.provider, model.model, temperature=model.temperature, max_tokens=model.max_tokens)
    return Assignment(profile, file, f"models.{role}", open_it, own.budget(role), variable)


def _with_mrx(settings: ProviderSettings, model: mrx.MrxModel, key_variable: str | None) -> ProviderSettings:
    if model.base_url and settings.base_url and model.base_url.rstrip("/") != settings.base_url.rstrip("/"):
        # The key that the user set belongs to the address that the user set.
        settings = structs.replace(settings, api_key_env=None)
    return structs.replace(
        settings,
        base_url=model.base_url or settings.base_url,
        api_key_env=key_variable or settings.api_key_env,
    )
