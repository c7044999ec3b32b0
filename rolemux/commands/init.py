"""`init`: proposes the settings that are missing, and writes them once a person agrees."""

from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import Struct
from msgspec.structs import replace

from rolemux.commands.terminal.options import confirmation, confirmed_option
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next
from rolemux.config import files
from rolemux.config.disk import checkout_root, shortened
from rolemux.config.edit import file_to_edit, merge_into
from rolemux.config.project_files import project_commands
from rolemux.config.schema import Config, ConfigRole
from rolemux.errors import RoleMuxError
from rolemux.gitstore.repository import Repository
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.providers.at_hand import models_at_hand, vendor_of
from rolemux.tasks.roles import REVIEWERS, Profile

_SANDBOX = "Checks run with your own rights. `[sandbox] checks = true` confines them too."


class Proposal(Struct, frozen=True):
    """Only what no file sets yet."""

    profiles: dict[ConfigRole, Profile] = {}
    checks: list[str] = []
    setup: list[str] = []
    worktrees: bool | None = None
    written: list[str] = []
    """The files that were changed."""


def init(folder: Path, confirm: Confirm) -> Outcome[Proposal]:
    before = _tables(folder)
    profiles, notes = _missing_models(files.load_config(folder))
    proposal = _with_project(profiles, folder)
    edits = list(_edits(proposal, folder))
    if not edits:
        return Outcome(proposal).advising(*notes)
    confirm("\n".join([*_described(proposal, folder), *(note.message for note in notes)]))
    if _tables(folder) != before:
        raise RoleMuxError(
            "BAD_CONFIG", "The settings changed meanwhile. Run the command again.", retryable=True
        )
    for file, changes in edits:
        merge_into(file, changes, folder, lambda _: None)
    written = list(dict.fromkeys(str(file) for file, _ in edits))
    return Outcome(replace(proposal, written=written))


def _tables(folder: Path) -> list[files.Table]:
    """As the files have them, since a value that is empty or not trusted is a setting too."""
    return [files.read_table(file) for file in files.config_files(folder)]


def _missing_models(config: Config) -> tuple[dict[ConfigRole, Profile], list[Advisory]]:
    authors: list[ConfigRole] = [role for role in ("planner", "implementer") if not config.profile(role)]
    needs_reviewer = not all(map(config.profile, REVIEWERS))
    if not authors and not needs_reviewer:
        return {}, []
    models, problems = models_at_hand(config)
    unusable = [f"{name} is installed, but cannot be used: {why}" for name, why in problems.items()]
    if not models:
        advice = "Sign in to an agent CLI or start a local server. For a model API, run `rolemux configure`."
        raise RoleMuxError("BAD_CONFIG", "\n".join(["No model is at hand.", *unusable, advice]))
    notes = [Advisory("NOT_READY", line) for line in unusable]
    reviewer = config.profile("code_reviewer")
    implementer = config.profile("implementer") or _from_another_vendor(models, reviewer)
    profiles = dict.fromkeys(authors, Profile(implementer.provider, implementer.model))
    if needs_reviewer:
        profiles["reviewer"] = _from_another_vendor(models, implementer)
        if vendor_of(profiles["reviewer"]) == vendor_of(implementer):
            notes.append(Advisory("ONE_VENDOR", "No other vendor's model is at hand to be the reviewer."))
    return profiles, notes


def _from_another_vendor(models: list[Profile], other: Profile | None) -> Profile:
    return next((each for each in models if not other or vendor_of(each) != vendor_of(other)), models[0])


def _with_project(profiles: dict[ConfigRole, Profile], folder: Path) -> Proposal:
    if (root := checkout_root(folder)) is None:
        return Proposal(profiles)
    tables, commands = _tables(folder), project_commands(root)
    taken = {key for table in tables for key in (*table, *table.get("worktree", ()))}
    # A worktree starts from a commit.
    turns_on = "default" not in taken and Repository(root).commit_id("HEAD") is not None
    checks, setup = [] if "checks" in taken else commands.checks, [] if "setup" in taken else commands.setup
    return Proposal(profiles, checks, setup, turns_on or None)


def _edits(proposal: Proposal, folder: Path) -> Iterator[tuple[Path, files.Table]]:
    if proposal.profiles:
        tables = {
            role: {"provider": each.provider, "model": each.model} for role, each in proposal.profiles.items()
        }
        yield file_to_edit("global", folder), {"profiles": tables}
    worktree = _given({"default": proposal.worktrees, "setup": proposal.setup})
    if changes := _given({"checks": proposal.checks, "worktree": worktree}):
        yield file_to_edit("project", folder), changes


def _given(table: files.Table) -> files.Table:
    return {key: value for key, value in table.items() if value}


def _described(proposal: Proposal, folder: Path) -> Iterator[str]:
    if proposal.profiles:
        yield f"Models, for {shortened(file_to_edit('global', folder))}:"
        yield from (f"  {role:<13}{each.label}" for role, each in proposal.profiles.items())
    if not (proposal.checks or proposal.setup or proposal.worktrees):
        return
    yield f"This project, for {shortened(file_to_edit('project', folder))}:"
    yield from (f"  check        {command}" for command in proposal.checks)
    if proposal.worktrees:
        yield "  worktrees    on: each task works in a folder of its own until you commit it"
    yield from (f"  set-up       {command}" for command in proposal.setup)
    if proposal.checks or proposal.setup:
        yield "None of these commands has been run. Agreeing trusts them."
    yield _SANDBOX


def say_written(outcome: Outcome[Proposal]) -> None:
    if written := " and ".join(shortened(Path(file)) for file in outcome.result.written):
        say(f"Saved {written}. `rolemux configure` changes the models.")
    else:
        say("Everything is set already, so nothing was changed.")


def _show(outcome: Outcome[Proposal]) -> None:
    say_written(outcome)
    say_next('rolemux run "what to change" --quick')


@click.command("init")
@confirmed_option
@reports(_show)
def init_command(human_confirmed: bool) -> Outcome[Proposal]:
    """Set up the models, and this project's checks.

    It shows what it has found, asks once, and never overwrites a setting.
    """
    return init(Path.cwd(), confirmation(human_confirmed, default=True))
