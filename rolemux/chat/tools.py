"""The tool caller's tools, and what they may touch. Their docstrings are what the model reads."""

import filecmp
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from rolemux.chat.addresses import KnownAddresses
from rolemux.chat.setup import Setup
from rolemux.config.disk import home_folder
from rolemux.config.files import PROJECT_FILE_NAME
from rolemux.providers.agent_cli import AgentCli
from rolemux.providers.api.files import Files, ToolError
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Notice, Provider, Turn
from rolemux.providers.shell_tool import run_command
from rolemux.sandbox.policy import Sandbox
from rolemux.tasks.scope import WHOLE_REPOSITORY, Scope

SHELL_SECONDS = 120


def hidden_paths(setup: Setup) -> tuple[str, ...]:
    """What a conversation hides beyond what every role's policy does."""
    # These hold keys and other conversations. A project's file holds neither, and no role can change it.
    own = [file for file in (*setup.files, setup.database()) if file and file.name != PROJECT_FILE_NAME]
    hidden = [*setup.config.values.sandbox.hidden, *(str(file.resolve()) for file in own)]
    folder, home = setup.folder.resolve(), Path.home().resolve()
    if home.is_relative_to(folder):
        hidden += [f"{home}/.*", f"{home}/Library"]
    elif _is_private(folder, home):
        hidden.append(str(folder))
    return tuple(hidden)


def _is_private(folder: Path, home: Path) -> bool:
    """Whether a folder is git's own, or is among the home folder's dotfiles."""
    if ".git" in folder.parts:
        return True
    for above in (folder, *folder.parents):
        if above.name.startswith(".") and above.parent.samefile(home):
            # A task's worktree is no secret, though by default it lies there.
            return not folder.is_relative_to(home_folder().resolve() / "worktrees")
    return False


def with_tools(
    turn: Turn, setup: Setup, provider: Provider, known: KnownAddresses
) -> tuple[Turn, list[Notice]]:
    """`turn` with the tools that the settings give the tool caller, and what to tell the person."""
    settings = setup.trusted_tools()
    if isinstance(provider, AgentCli) and not (settings.file_system or settings.shell):
        return turn, []  # An agent CLI would get its own file tools, and no web_fetch.
    sandbox, notices = shell_for(provider, setup)
    turn = replace(turn, tools=None, sandbox=sandbox, hidden=hidden_paths(setup))
    if settings.file_system:
        name = f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.urandom(2).hex()}"
        turn = replace(turn, write_scope=Scope(WHOLE_REPOSITORY), copies=home_folder() / "replaced" / name)
    return replace(turn, tools=_functions(turn, setup, known)), notices


def shell_for(provider: Provider, setup: Setup) -> tuple[Sandbox | None, list[Notice]]:
    """The sandbox of the tool caller's shell, if it gets one. Raises NO_SANDBOX if it cannot do without."""
    agent = provider if isinstance(provider, AgentCli) else None
    reads_with_it = agent is not None and agent.vendor.needs_shell and setup.tools.file_system
    if not (setup.tools.shell or reads_with_it):
        return None, []
    from rolemux.sandbox.choosing import choose_sandbox

    choice = choose_sandbox(setup.config)
    if agent:
        agent.require_confinement(choice.sandbox, choice.remedy)
    if choice.sandbox is None:
        return None, [Notice("NO_SANDBOX", f"The tool caller has no shell. {choice.remedy}")]
    return choice.sandbox, []


def _functions(turn: Turn, setup: Setup, known: KnownAddresses) -> tuple[Callable[..., str], ...]:
    settings, permissions = setup.tools, Permissions.of(turn)

    def web_fetch(url: str) -> str:
        """Fetch an http or https page as plain text, 50 KB at most.

        The address must stand, whole, in a message of the user's or in a page that you have fetched.
        """
        from rolemux.chat.web import Web

        if url not in known:
            raise ToolError(
                "Refused: neither the user nor a fetched page gave this address. "
                "If you need it, show it to the user and ask them to send it in a message."
            )
        web = Web(allow_private=settings.web_fetch_private, stop=turn.stop)
        page = web.fetch(url)
        known.read_page(page, web.arrived_at)
        return page

    def run_shell(command: str) -> str:
        """Run a bash command in the working folder, with no input, for two minutes at most.

        Change files only with write_file: the sandbox discards what a command writes.
        """
        return run_command(permissions, command, SHELL_SECONDS, turn.stop)

    tools: list[Callable[..., str]] = []
    if settings.file_system:
        files = Files(permissions, turn.stop)
        tools += [files.read_file, files.write_file, files.list_directory]
    if settings.web_fetch:
        tools.append(web_fetch)
    if permissions.shell:
        tools.append(run_shell)
    return tuple(tools)


def replaced_files(turn: Turn) -> Iterator[Notice]:
    """Names each file that the turn replaced, and its copy. The copy of a file that is unchanged goes."""
    if turn.copies is None:
        return
    for copy in sorted(filter(Path.is_file, turn.copies.rglob("*"))):
        name = copy.relative_to(turn.copies)
        if (turn.root / name).is_file() and filecmp.cmp(copy, turn.root / name, shallow=False):
            copy.unlink()
        else:
            yield Notice("FILE_REPLACED", f"{name} was changed. What it held is kept in {copy}.")
