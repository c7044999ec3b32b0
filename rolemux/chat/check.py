"""Whether each role could answer now, found out without calling a model."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec import Struct

from rolemux.chat.history import History
from rolemux.chat.setup import CHAT_ROLES, ChatRole, Setup
from rolemux.chat.tools import shell_for
from rolemux.errors import RoleMuxError
from rolemux.providers.agent_cli import AgentCli
from rolemux.providers.protocol import Provider
from rolemux.tasks.roles import Profile
from rolemux.text import listed


class RoleCheck(Struct, frozen=True):
    role: str
    provider: str = ""
    model: str = ""
    file: str = ""
    key: str = ""
    problem: str = ""
    """With its remedy."""
    code: str = ""
    notes: tuple[str, ...] = ()
    """Settings that have no effect on this provider."""


def check_roles(setup: Setup) -> list[RoleCheck]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda role: _check_role(setup, role), CHAT_ROLES))


def other_problems(setup: Setup) -> list[RoleMuxError]:
    try:
        setup.trusted_tools()
        if database := setup.database():
            History(database).sessions()
    except RoleMuxError as error:
        return [error]
    return []


def _check_role(setup: Setup, role: ChatRole) -> RoleCheck:
    try:
        assignment = setup.assignment(role)
    except RoleMuxError as error:
        return RoleCheck(role, problem=error.message, code=error.code)
    notes: tuple[str, ...] = ()
    try:
        provider = assignment.open()
        if isinstance(provider, AgentCli):
            notes = _ignored_by_agent(setup, role, provider)
        if role == "tool_caller":
            shell_for(provider, setup)
        problem, code = assignment.explained(_problem(provider, assignment.profile)), ""
    except RoleMuxError as error:
        problem, code = error.message, error.code
    profile = assignment.profile
    return RoleCheck(
        role, profile.provider, profile.model, str(assignment.file), assignment.key, problem, code, notes
    )


def _ignored_by_agent(setup: Setup, role: ChatRole, agent: AgentCli) -> tuple[str, ...]:
    profile = setup.assignment(role).profile
    ignored = []
    if profile.temperature is not None:
        ignored.append("temperature")
    if profile.max_tokens and profile.provider != "claude":
        ignored.append("max_tokens")
    notes = []
    if ignored:
        notes.append(f"{profile.provider} ignores {' and '.join(ignored)}.")
    if (
        role == "tool_caller"
        and agent.vendor.needs_shell
        and setup.tools.file_system
        and not setup.tools.shell
    ):
        notes.append(f"{profile.provider} reads files with a confined shell, though tools.shell is off.")
    return tuple(notes)


def _problem(provider: Provider, profile: Profile) -> str:
    auth = provider.auth()
    if auth.state != "ready":
        return auth.remedy or f"{profile.provider} is {auth.state.replace('_', ' ')}. Run `rolemux doctor`."
    if profile.provider not in ("ollama", "lmstudio"):
        return ""  # Other servers answer to names that they do not list.
    with suppress(RoleMuxError):
        have = [model.id for model in provider.models()]
        if {name.lower() for name in have}.isdisjoint(
            {profile.model.lower(), f"{profile.model.lower()}:latest"}
        ):
            get = "ollama pull" if profile.provider == "ollama" else "lms get"
            others = f", or choose from {listed(have)}" if have else ""
            return f"{profile.model} is not pulled. Run `{get} {profile.model}`{others}."
    return ""
