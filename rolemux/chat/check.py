"""Whether each role could answer now, found out without calling a model."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec import Struct

from rolemux.chat.history import History
from rolemux.chat.setup import CHAT_ROLES, ChatRole, Setup
from rolemux.errors import RoleMuxError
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
        seat = setup.seat(role)
    except RoleMuxError as error:
        return RoleCheck(role, problem=error.message, code=error.code)
    try:
        problem, code = _problem(seat.open(), seat.profile), ""
    except RoleMuxError as error:
        problem, code = error.message, error.code
    return RoleCheck(role, seat.profile.provider, seat.profile.model, str(seat.file), seat.key, problem, code)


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
