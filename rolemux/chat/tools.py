"""The tool caller's tools. Their docstrings are what the model reads."""

import threading
from collections.abc import Callable
from pathlib import Path

from rolemux.chat.setup import Setup
from rolemux.providers.api import ModelApi
from rolemux.providers.api.files import Files
from rolemux.tasks.scope import WHOLE_REPOSITORY, Scope

SHELL_SECONDS = 120


def chat_tools(setup: Setup, scratch: Path, stop: threading.Event) -> tuple[Callable[..., str], ...]:
    settings = setup.trusted_tools()
    assignment = setup.assignments.get("tool_caller")
    if (
        assignment
        and not (settings.file_system or settings.shell)
        and not isinstance(assignment.open(), ModelApi)
    ):
        return ()  # An agent CLI would get its own file tools, and no web_fetch.

    def web_fetch(url: str) -> str:
        """Fetch an http or https page as plain text, 50 KB at most."""
        from rolemux.chat.web import Web

        return Web(allow_private=settings.web_fetch_private, stop=stop).fetch(url)

    def run_shell(command: str) -> str:
        """Run a command with sh in the working folder. It gets no input, and is stopped after two minutes."""
        from rolemux.process.shell import run_shell

        result = run_shell(command, cwd=setup.folder, timeout=SHELL_SECONDS, stop=stop, scratch=scratch)
        ending = (
            f"Timed out after {SHELL_SECONDS} seconds"
            if result.timed_out
            else f"Exit code {result.exit_code}"
        )
        return f"{ending}\n{result.output}"

    files = chat_files(setup)
    tools: list[Callable[..., str]] = []
    if settings.file_system:
        tools += [files.read_file, files.write_file, files.list_directory]
    if settings.web_fetch:
        tools.append(web_fetch)
    if settings.shell:
        tools.append(run_shell)
    return tuple(tools)


def chat_files(setup: Setup) -> Files:
    def veto(real: Path) -> str | None:
        # Or a model could read another model's key, or turn its own shell on.
        return "is this conversation's configuration or history" if real in own else _veto_private(real)

    own = {file.resolve() for file in (*setup.files, setup.database()) if file}
    return Files(setup.folder, veto_read=veto, veto_write=veto)


def agent_write_scope(setup: Setup) -> Scope | None:
    """An agent CLI writes with its own tools, which cannot be told to spare the home folder's dotfiles."""
    folder = setup.folder.resolve()
    is_private = Path.home().resolve().is_relative_to(folder) or _veto_private(folder)
    return Scope(WHOLE_REPOSITORY) if setup.trusted_tools().file_system and not is_private else None


def _veto_private(real: Path) -> str | None:
    if ".git" in real.parts:
        return "is in git's own folder"
    # Folded, since on some disks /users/ME is /Users/me.
    home, path = (Path(str(each).casefold()) for each in (Path.home().resolve(), real))
    below = path.relative_to(home).parts if path.is_relative_to(home) else ()
    return "is among the home folder's dotfiles" if below and below[0].startswith(".") else None
