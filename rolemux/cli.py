"""Loads only the command that was asked for, and turns every error into a result."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from typing import NoReturn

import click

from rolemux import __version__
from rolemux.commands.help import ALL_COMMANDS, Version
from rolemux.commands.terminal.output import CommandLine, emit
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.outcome import Outcome, failure_of
from rolemux.text import nearest

# Each command is `NAME_command` in a module that loads only when it is asked for.
SECTIONS = {
    "Every day": ["run", "status", "diff", "tell", "approve", "commit", "pr", "resume"],
    "Review": ["review", "evidence"],
    "Steps": ["quick", "plan", "work", "implement", "code"],
    "Gates": ["approval", "pick"],
    "Look": ["list", "log", "path", "compare", "usage", "stats", "replay", "watch"],
    "Recovery": ["retry", "wait", "cancel", "abandon", "budget", "scope", "amend", "undo"],
    "Share": ["push", "pull", "prune", "apply", "rebase", "verify"],
    "Converse": ["ask", "chat", "sessions", "check"],
    "Set-up": [
        "init",
        "configure",
        "install",
        "doctor",
        "models",
        "trust",
        "mcp",
        "completion",
        "help",
        "version",
    ],
}
_SHORT_HELP = {"Commands": [*SECTIONS["Every day"], "review", "ask", "watch", "abandon", "init", "doctor"]}
"""What `--help` shows."""
_INSTEAD = {"show": "status", "inbox": "status", "continue": "resume", "stop": "cancel", "start": "run"}
"""Words that people try, and the command that does what they mean."""
_MODULES = {
    "compare": "commands.race",
    "pick": "commands.race",
    "version": "commands.help",
    "completion": "commands.help",
    "watch": "tui.watch_command",
    "chat": "tui.chat_command",
    "configure": "tui.configure_command",
    "mcp": "hosts.mcp_command",
    "install": "hosts.install_command",
    "doctor": "hosts.doctor_command",
    "check": "hosts.check_command",
}
"""The commands that are not in the module of their name under `commands`."""
COMMANDS = [name for section in SECTIONS.values() for name in section]


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module("rolemux." + _MODULES.get(cmd_name, f"commands.{cmd_name}"))
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            offer = nearest(_INSTEAD.get(args[0], args[0]), COMMANDS, likeness=0.7)
            raise click.UsageError(f"No such command {args[0]!r}.{offer}", ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shows_all = ctx.meta.get(ALL_COMMANDS)
        for title, section in (SECTIONS if shows_all else _SHORT_HELP).items():
            rows = []
            for name in section:
                if command := self.get_command(ctx, name):
                    rows.append((f"{name:<10}", command.get_short_help_str(66)))
            with formatter.section(title):
                formatter.write_dl(rows)
        if not shows_all:
            formatter.write_paragraph()
            formatter.write_text("`rolemux help --all` lists every command.")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The short help leaves the options out, so that it fits a screen."""
        if ctx.meta.get(ALL_COMMANDS):
            super().format_options(ctx, formatter)
        else:
            self.format_commands(ctx, formatter)


def _show_version(ctx: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        ctx.obj.command = "version"
        ctx.exit(emit(ctx.obj, Outcome(Version(__version__)), lambda _: print(f"rolemux {__version__}")))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--json", is_flag=True, expose_value=False, help="Print one JSON object.")
@click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    is_eager=True,
    callback=_show_version,
    help="Show the version.",
)
def root() -> None:
    """Give each role in a coding task its own model, and keep the record in git.
    Start with `rolemux run "what to change" --quick`.
    """


def invoke(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit code."""
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    line = CommandLine(as_json="--json" in options)
    # After another option, `-h` may be that option's text.
    loose = {word for before, word in pairwise(["", *options]) if before[:2] != "--" or before == "--json"}
    if line.as_json and loose & {"-h", "--help"}:
        arguments = ["help", *_command_words(options), "--json"]
    try:
        code = root.main(list(arguments) or ["help"], "rolemux", standalone_mode=False, obj=line)
        return int(code or 0)
    except click.UsageError as error:
        return emit(line, failure_of(_usage_error(error, line)))
    except click.Abort:
        stopped = RoleMuxError("INTERRUPTED", "Interrupted.", exit_code=EXIT_FAILED, retryable=True)
        return emit(line, failure_of(stopped))
    except Exception as error:
        if os.environ.get("ROLEMUX_DEBUG") and not isinstance(error, RoleMuxError):
            raise
        return emit(line, failure_of(error))


def _command_words(arguments: Sequence[str]) -> Iterator[str]:
    command: click.Command | None = root
    for word in arguments:
        if word.startswith("-") or not isinstance(command, click.Group):
            continue
        command = command.get_command(click.Context(root), word)
        if command:
            yield word


def _usage_error(error: click.UsageError, line: CommandLine) -> RoleMuxError:
    if error.ctx:
        line.name_after(error.ctx)
    is_early_flag = isinstance(error, click.NoSuchOption) and error.option_name == "--json"
    is_group = error.ctx is not None and isinstance(error.ctx.command, click.Group)
    needs_subcommand = is_group and (is_early_flag or isinstance(error, click.exceptions.NoArgsIsHelpError))
    cause = "A subcommand must come next." if needs_subcommand else error.format_message()
    words = line.command.replace("-", " ") if line.command != "rolemux" else ""
    return RoleMuxError("USAGE", f"{cause} See `{f'rolemux help {words}'.strip()}`.")


def run_and_exit() -> NoReturn:
    """Skips the interpreter's teardown, which would only cost time."""
    try:
        code = invoke(sys.argv[1:])
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except OSError as error:
        # The result could not be printed. What the command did is recorded all the same.
        code = EXIT_FAILED
        if not isinstance(error, BrokenPipeError):
            with suppress(OSError):
                os.write(2, f"error: Cannot print the result: {error.strerror}.\n".encode())
    os._exit(code)
