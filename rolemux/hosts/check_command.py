"""`check`: whether the roles of `ask` and `chat` can answer."""

from pathlib import Path

import click
from msgspec import Struct, structs

from rolemux.chat.check import RoleCheck, check_roles, other_problems
from rolemux.chat.setup import load_setup
from rolemux.commands.terminal.options import config_option
from rolemux.commands.terminal.output import reports, wants_json
from rolemux.commands.terminal.printing import say
from rolemux.errors import RoleMuxError
from rolemux.outcome import Outcome


class Readiness(Struct, frozen=True):
    ready: bool
    roles: list[RoleCheck]
    problems: list[str]
    mode: str
    tools: list[str]
    history: str | None


def _show_check(outcome: Outcome[Readiness]) -> None:
    result = outcome.result
    for role in result.roles:
        who = f"{role.provider}/{role.model}" if role.model else "not set"
        if role.problem:
            say(f"FAIL  {role.role:<11}  {who}", fg="red")
        else:
            say(f"ok    {role.role:<11}  {who}", fg="green")
        if role.file:
            say(f"      from {role.key} in {role.file}")
        if role.problem:
            say(f"      {role.problem}")
        for note in role.notes:
            say(f"      note: {note}", fg="yellow")
    for problem in result.problems:
        say(f"FAIL  {problem}", fg="red")
    say(f"mode: {result.mode}")
    say(f"tools: {', '.join(result.tools) or 'none'}")
    say(f"history: {result.history or 'off'}")


@click.command("check")
@config_option
@reports(_show_check, read_only=True)
def check_command(config: str | None) -> Outcome[Readiness]:
    """Check that the roles of ask and chat can answer."""
    setup = load_setup(Path.cwd(), config)
    roles, errors = check_roles(setup), other_problems(setup)
    problems = [error.message for error in errors]
    every = [*dict.fromkeys(role.problem for role in roles if role.problem), *problems]
    result = Readiness(
        ready=not every,
        roles=roles,
        problems=problems,
        mode=setup.chat.default_mode,
        tools=[name for name, on in structs.asdict(setup.tools).items() if on],
        history=setup.chat.session_db_path if setup.chat.session_memory else None,
    )
    if not every:
        return Outcome(result)
    codes = {role.code for role in roles} | {error.code for error in errors}
    code = "UNTRUSTED" if "UNTRUSTED" in codes else "NOT_READY"
    message = " ".join(every) if wants_json() else "Not ready. Mend what is marked FAIL, and check again."
    return Outcome(result).failing(RoleMuxError(code, message))
