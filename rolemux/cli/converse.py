"""`ask`, `chat`, `sessions` and `check`."""

import os
import stat
import sys
import threading
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click
from msgspec import structs

from rolemux.cli.options import complete_path, on_a_terminal, read_input
from rolemux.cli.output import reports, say, say_table, wants_json
from rolemux.config.schema import ChatMode
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory, Outcome
from rolemux.text import one_line

if TYPE_CHECKING:
    from rolemux.chat.setup import Setup

_SHORT_ID = 8
_QUIET_SECONDS = 3.0
_WAITING = "note: Waiting for standard input to end. If none is meant, add </dev/null."

mode_option = click.option(
    "-m", "--mode", type=click.Choice(get_args(ChatMode)), help="How the roles share it."
)
config_option = click.option(
    "-c", "--config", metavar="PATH", shell_complete=complete_path, help="An mrx YAML file, or a TOML file."
)


def _setup(config: str | None) -> "Setup":
    from rolemux.chat.setup import load_setup

    return load_setup(Path.cwd(), config)


def _piped_input() -> str:
    if not sys.stdin:
        return ""
    with suppress(OSError):
        # A terminal, or /dev/null, which nohup opens in a way that cannot be read.
        if stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):
            return ""
    # Going on without it would drop the output of a slow command.
    hint = threading.Timer(_QUIET_SECONDS, say, [_WAITING], {"fg": "yellow", "err": True})
    hint.start()
    try:
        return read_input("-")
    finally:
        hint.cancel()


@click.command("ask")
@click.argument("words", metavar="PROMPT", nargs=-1)
@mode_option
@config_option
@click.option("--show-reasoning", is_flag=True, help="Print the reasoning to stderr.")
@reports(lambda outcome: None)
def ask_command(
    words: tuple[str, ...], mode: ChatMode | None, config: str | None, show_reasoning: bool
) -> Outcome:
    """Ask one question. Piped input is added to it.

    Only the answer goes to stdout. In manual mode, a leading @reasoner, @executor or @tool_caller picks
    who answers.
    """
    from rolemux.chat.conversation import Conversation
    from rolemux.cli.answer_view import AnswerView

    conversation = Conversation(setup := _setup(config), mode)
    prompt = "\n\n".join(part for part in (" ".join(words), _piped_input()) if part.strip())
    if not prompt:
        raise click.UsageError("Give a PROMPT, or pipe one in.")
    view = AnswerView(
        show_answer=not wants_json(), show_reasoning=show_reasoning or setup.chat.show_reasoning
    )
    return view.follow(conversation, prompt).advising(*setup.advisories())


@click.command("chat")
@mode_option
@config_option
@click.option("-s", "--session", metavar="ID", help="Resume a session; the start of its id is enough.")
def chat_command(mode: ChatMode | None, config: str | None, session: str | None) -> int:
    """Talk with the roles in a full-screen chat."""
    from shlex import quote

    from rolemux.chat.conversation import Conversation

    conversation = Conversation(_setup(config), mode, session)
    if not on_a_terminal():
        raise RoleMuxError("USAGE", "chat needs a terminal. From a script or a pipe, use `rolemux ask`.")
    if not conversation.setup.seats:
        conversation.setup.seat("executor")
    from rolemux.tui.chat import ChatApp

    app = ChatApp(conversation)
    app.run()
    app.end_exchange()
    if app.conversation.stored:
        named = f" -c {quote(config)}" if config else ""
        say(f"Resume with: rolemux chat{named} -s {quote(app.conversation.id)}")
    return app.return_code or 0


def _show_sessions(outcome: Outcome) -> None:
    sessions = outcome.result["sessions"]
    if not sessions:
        return say("No sessions yet.")
    are_unique = len({each["id"][:_SHORT_ID] for each in sessions}) == len(sessions)
    width = _SHORT_ID if are_unique else None
    rows = [
        (
            each["id"][:width],
            f"{datetime.fromtimestamp(each['updated_at'] / 1000):%Y-%m-%d %H:%M}",
            each["mode"],
            each["messages"],
            one_line(each["name"], 60),
        )
        for each in sessions
    ]
    say_table(("ID", "UPDATED", "MODE", "MESSAGES", "NAME"), rows)


@click.command("sessions")
@config_option
@reports(_show_sessions)
def sessions_command(config: str | None) -> Outcome:
    """List the stored conversations, the latest first."""
    from rolemux.chat.history import History

    if not (database := _setup(config).database()):
        off = Advisory("HISTORY_OFF", "session_memory is off, so no conversation is stored.")
        return Outcome({"sessions": []}).advising(off)
    return Outcome({"sessions": [structs.asdict(session) for session in History(database).sessions()]})


def _show_check(outcome: Outcome) -> None:
    result = outcome.result
    for role in result["roles"]:
        who = f"{role['provider']}/{role['model']}" if role["model"] else "not set"
        say(
            f"{'FAIL' if role['problem'] else 'ok':<4}  {role['role']:<11}  {who}",
            fg="red" if role["problem"] else "green",
        )
        if role["file"]:
            say(f"      from {role['key']} in {role['file']}")
        if role["problem"]:
            say(f"      {role['problem']}")
        for note in role["notes"]:
            say(f"      note: {note}", fg="yellow")
    for problem in result["problems"]:
        say(f"FAIL  {problem}", fg="red")
    say(f"mode: {result['mode']}")
    say(f"tools: {', '.join(result['tools']) or 'none'}")
    say(f"history: {result['history'] or 'off'}")


@click.command("check")
@config_option
@reports(_show_check)
def check_command(config: str | None) -> Outcome:
    """Check that the roles of ask and chat can answer."""
    from rolemux.chat.check import check_roles, other_problems

    setup = _setup(config)
    roles, errors = check_roles(setup), other_problems(setup)
    problems = [error.message for error in errors]
    every = [*dict.fromkeys(role.problem for role in roles if role.problem), *problems]
    result = {
        "ready": not every,
        "roles": [structs.asdict(role) for role in roles],
        "problems": problems,
        "mode": setup.chat.default_mode,
        "tools": [name for name, on in structs.asdict(setup.tools).items() if on],
        "history": setup.chat.session_db_path if setup.chat.session_memory else None,
    }
    if not every:
        return Outcome(result)
    codes = {role.code for role in roles} | {error.code for error in errors}
    code = "UNTRUSTED" if "UNTRUSTED" in codes else "NOT_READY"
    message = " ".join(every) if wants_json() else "Not ready. Mend what is marked FAIL, and check again."
    return Outcome.of_error(RoleMuxError(code, message, result=result))
