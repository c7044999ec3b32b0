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
from rolemux.config.schema import ChatSettings, Config, ProviderSettings, ToolSettings
from rolemux.config.trust import untrusted_keys
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory
from rolemux.providers.protocol import Provider
from rolemux.providers.registry import AGENT_CLIS, MODEL_APIS, create_provider, open_provider
from rolemux.tasks.roles import Budget, Profile, dashed
from rolemux.text import nearest

ChatRole = Literal["reasoner", "executor", "tool_caller"]
CHAT_ROLES: tuple[ChatRole, ...] = get_args(ChatRole)


class Seat(Struct, frozen=True):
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
    seats: dict[ChatRole, Seat]
    chat: ChatSettings
    guard: Config
    """Knows which keys lack trust. Read `tools` and the database's path through the methods below."""
    tools: ToolSettings
    project_files: tuple[Path | None, ...]
    """The files that may be somebody else's."""

    def seat(self, role: ChatRole) -> Seat:
        if role not in self.seats:
            in_mrx = [f"add models.{role} to {file}, or " for file in self.files if not _is_toml(file)]
            remedy = f"{''.join(in_mrx)}run `rolemux configure --role {dashed(role)}`"
            raise RoleMuxError("BAD_CONFIG", f"No model is set for the {role}: {remedy}.")
        return self.seats[role]

    def trusted_tools(self) -> ToolSettings:
        self.guard.require("tools.shell", "tools.web_fetch_private")
        return self.tools

    def database(self) -> Path | None:
        """None when no history is kept."""
        if not self.chat.session_memory:
            return None
        self.guard.require("chat.session_db_path", "session_db_path")
        return self.folder / os.path.expanduser(self.chat.session_db_path)

    def advisories(self) -> tuple[Advisory, ...]:
        chosen: dict[Path, list[str]] = {}
        for role, seat in self.seats.items():
            if seat.file in self.project_files:
                chosen.setdefault(seat.file, []).append(f"{role} {seat.profile.label}")
        return tuple(
            Advisory("PROJECT_PROFILES", f"{file} chooses {', '.join(seats)}.")
            for file, seats in chosen.items()
        )


def load_setup(folder: Path, named: str | None = None) -> Setup:
    """A file that the person names is their own choice, unless it is one that the folder brings along."""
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
    return _from_toml(config, [file], folder)


def _from_toml(config: Config, read: list[Path], folder: Path) -> Setup:
    seats = {}
    for role in CHAT_ROLES:
        if profile := config.profile(role):
            key = f"profiles.{config.configured_role(role)}"
            opener = partial(open_provider, profile.provider, config)
            seats[role] = Seat(profile, config.origins[key], key, opener, config.budget(role))
    values = config.values
    return Setup(folder, tuple(read), seats, values.chat, config, values.tools, (config.project_file,))


def _from_mrx(file: Path, folder: Path, *, needs_trust: bool) -> Setup:
    settings = mrx.read_mrx(file)
    guard = Config()
    if needs_trust:
        guard = Config(project_file=file, untrusted=untrusted_keys(file, mrx.guarded_mrx_values(settings)))
    # mrx has no budgets, so they come from RoleMux's configuration, like the roles that the file lacks.
    own = files.load_config(folder)
    seats = {
        role: _mrx_seat(file, role, model, guard, own.budget(role)) for role, model in settings.models.items()
    }
    if "executor" in seats:
        seats.setdefault("tool_caller", structs.replace(seats["executor"], budget=own.budget("tool_caller")))
    seats = _from_toml(own, [], folder).seats | seats
    chat = ChatSettings(
        settings.default_mode,
        settings.session_memory,
        settings.session_db_path,
        **structs.asdict(settings.display),
    )
    read = (file, *files.config_files(folder))
    return Setup(folder, read, seats, chat, guard, settings.tools, (guard.project_file, own.project_file))


def _mrx_seat(file: Path, role: ChatRole, model: mrx.MrxModel, guard: Config, budget: Budget) -> Seat:
    if model.provider not in (known := (*MODEL_APIS, *AGENT_CLIS)):
        hint = nearest(model.provider, known) or f" Choose from {', '.join(known)}."
        raise RoleMuxError("BAD_CONFIG", f"{file}: models.{role}.provider names no provider.{hint}")
    variable = None
    if model.api_key:
        # The environment is where providers look for a key, and where output is cleaned of them.
        variable = f"MRX_{role.upper()}_API_KEY"
        os.environ[variable] = model.api_key

    def open_it() -> Provider:
        guard.require(f"models.{role}.baseUrl")
        return create_provider(
            model.provider, ProviderSettings(base_url=model.base_url, api_key_env=variable)
        )

    profile = Profile(model.provider, model.model, temperature=model.temperature, max_tokens=model.max_tokens)
    return Seat(profile, file, f"models.{role}", open_it, budget, variable)
