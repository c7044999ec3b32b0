"""`init`: proposes the settings that are missing, and tries and writes them once a person agrees."""

from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import Struct
from msgspec.structs import replace

from rolemux.commands.project_files import project_in, suites_in
from rolemux.commands.terminal.first_run import offer_a_sandbox
from rolemux.commands.terminal.options import confirmation, confirmed_option, on_a_terminal
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next
from rolemux.commands.terminal.trial_progress import showing_progress
from rolemux.config import files
from rolemux.config.disk import checkout_root, shortened
from rolemux.config.edit import file_to_edit, merge_into
from rolemux.config.schema import Config, ConfigRole
from rolemux.engine.trying_checks import NotTried, setups_to_try, try_suites
from rolemux.errors import RoleMuxError
from rolemux.gitstore.repository import Repository
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.process.signals import stopping_on_signals
from rolemux.proposals.broken_files import broken_files
from rolemux.proposals.left_out import left_out
from rolemux.proposals.project import Suite
from rolemux.proposals.signoff import asks_for_signoff
from rolemux.proposals.suites import first_checks
from rolemux.proposals.verdicts import USEFUL, WORDS
from rolemux.providers.at_hand import models_at_hand, vendor_of
from rolemux.tasks.roles import REVIEWERS, Profile
from rolemux.text import listed, one_line
from rolemux.workspace.workspace import Workspace

_MOST_NAMED = 5


class Proposal(Struct, frozen=True):
    """Only what no file sets yet."""

    profiles: dict[ConfigRole, Profile] = {}
    checks: list[str] = []
    setup: list[str] = []
    worktrees: bool | None = None
    signoff: str | None = None
    """The file in which the project asks for a sign-off."""
    written: list[str] = []
    """The files that were changed."""


def init(folder: Path, confirm: Confirm, *, models: bool = True, project: bool = True) -> Outcome[Proposal]:
    """`models` and `project` say which settings it looks at."""
    before, root = _tables(folder), checkout_root(folder) if project else None
    taken = {key for table in before for key in (*table, *table.get("worktree", ()))}
    profiles, notes = _missing_models(files.load_config(folder)) if models else ({}, [])
    proposal, suites = Proposal(profiles), []
    # A worktree starts from a commit.
    if root and "default" not in taken and Repository(root).commit_id("HEAD"):
        proposal = replace(proposal, worktrees=True)
    if root and "signoff" not in taken:
        proposal = replace(proposal, signoff=asks_for_signoff(project_in(root)))
    if root and "checks" not in taken and not (suites := suites_in(root)):
        notes.append(
            Advisory("NO_CHECKS", "No tests were found. Name their command under `checks` in .rolemux.toml.")
        )
    unread = list(_unread_files(root)) if root and "checks" not in taken else []
    if proposal == Proposal() and not suites:
        return Outcome(proposal).advising(*notes, *unread)

    setups = [] if "setup" in taken else setups_to_try(suites)
    confirm("\n".join([*_described(proposal, suites, setups, folder), *(note.message for note in notes)]))
    outcome = Outcome(proposal)
    if root and suites:
        outcome = _with_tried_checks(proposal, Workspace(root), suites, setups)
        outcome = outcome.advising(*_more_in_ci(root, outcome.result.checks))
    if _tables(folder) != before:
        raise RoleMuxError(
            "BAD_CONFIG", "The settings changed meanwhile. Run the command again.", retryable=True
        )
    edits = list(_edits(outcome.result, folder))
    for file, changes in edits:
        merge_into(file, changes, folder, lambda _: None)
    written = list(dict.fromkeys(str(file) for file, _ in edits))
    return Outcome(replace(outcome.result, written=written)).advising(*outcome.advisories, *unread)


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


def _with_tried_checks(
    proposal: Proposal, workspace: Workspace, suites: list[Suite], setups: list[list[str]]
) -> Outcome[Proposal]:
    """With no `setups` to choose from, the configured one is used."""
    try:
        workspace.config.require("worktree.setup")
        configured = list(workspace.config.values.worktree.setup)
        with stopping_on_signals(workspace.interrupted), showing_progress() as show:
            tried = try_suites(workspace, suites, setups or [configured], show)
    except RoleMuxError as error:
        if not isinstance(error, NotTried) and error.code not in ("UNTRUSTED", "NO_SANDBOX"):
            raise
        checks = [check.command for check in first_checks(suites)]
        untried = replace(proposal, checks=checks, setup=setups[0] if setups else [])
        return Outcome(untried).advising(Advisory("NOT_TRIED", f"The checks were not tried. {error.message}"))
    checks, notes = [], []
    for trial in dict.fromkeys(tried.trials):
        # A missing module may be the one that the task is to write.
        if trial.verdict in (*USEFUL, "lacks"):
            checks.append(trial.command)
        else:
            why = f"{WORDS[trial.verdict]} {trial.last_line}".rstrip()
            notes.append(Advisory("CHECK_DROPPED", f"`{trial.command}` was left out. {why}"))
    setup = tried.setup if setups and checks else []
    return Outcome(replace(proposal, checks=checks, setup=setup)).advising(*notes)


def _unread_files(root: Path) -> Iterator[Advisory]:
    if paths := broken_files(project_in(root)):
        yield Advisory(
            "BAD_SYNTAX", f"Tests may have been missed, since the syntax of {listed(paths)} is broken."
        )


def _more_in_ci(root: Path, checks: list[str]) -> Iterator[Advisory]:
    others = left_out(project_in(root), checks)
    if not others:
        return
    lines = ["Your CI may run more tests than the checks do. It also runs:"]
    lines += [f"  {one_line(check.command, 120)}" for check in others[:_MOST_NAMED]]
    if len(others) > _MOST_NAMED:
        lines.append(f"  and {len(others) - _MOST_NAMED} more")
    lines.append("Add any that a task must pass to `checks` in .rolemux.toml.")
    yield Advisory("MORE_IN_CI", "\n".join(lines))


def _edits(proposal: Proposal, folder: Path) -> Iterator[tuple[Path, files.Table]]:
    if proposal.profiles:
        tables = {
            role: {"provider": each.provider, "model": each.model} for role, each in proposal.profiles.items()
        }
        yield file_to_edit("global", folder), {"profiles": tables}
    worktree = _given({"default": proposal.worktrees, "setup": proposal.setup})
    if changes := _given(
        {"signoff": bool(proposal.signoff), "checks": proposal.checks, "worktree": worktree}
    ):
        yield file_to_edit("project", folder), changes


def _given(table: files.Table) -> files.Table:
    return {key: value for key, value in table.items() if value}


def _described(
    proposal: Proposal, suites: list[Suite], setups: list[list[str]], folder: Path
) -> Iterator[str]:
    """It names every command that a yes may run."""
    if proposal.profiles:
        yield f"Models, for {shortened(file_to_edit('global', folder))}:"
        yield from (f"  {role:<13}{each.label}" for role, each in proposal.profiles.items())
    if not (suites or proposal.worktrees or proposal.signoff):
        return
    yield f"This project, for {shortened(file_to_edit('project', folder))}:"
    for first in first_checks(suites):
        yield f"  check        {first.command}  (from {first.source})"
        for suite in suites:
            if suite.checks[0].command == first.command:
                yield from (f"    or else    {check.command}" for check in suite.checks[1:])
    for setup in setups:
        when = "" if setup is setups[0] else "  (if needed)"
        yield from (f"  set-up       {command}{when}" for command in setup)
    if proposal.worktrees:
        yield "  worktrees    on: each task works in a folder of its own until you commit it"
    if proposal.signoff:
        source = one_line(proposal.signoff)
        yield f"  sign-off     on: commits end with Signed-off-by, in your name  (from {source})"
    if suites:
        settings = files.load_config(folder).values.sandbox
        how = "in the sandbox" if settings.checks and settings.mode != "off" else "with your own rights"
        yield f"Agreeing trusts these commands, and tries them on HEAD {how}."


def say_written(outcome: Outcome[Proposal]) -> None:
    result = outcome.result
    if not result.written:
        say("Nothing was changed.")
        return
    say(f"Saved {' and '.join(shortened(Path(file)) for file in result.written)}.")
    for command in result.setup:
        say(f"  set-up       {command}")
    for command in result.checks:
        say(f"  check        {command}")
    if result.profiles:
        say("`rolemux configure` changes the models.")


def _show(outcome: Outcome[Proposal]) -> None:
    say_written(outcome)
    say_next('rolemux run "what to change" --quick')


@click.command("init")
@confirmed_option
@reports(_show)
def init_command(human_confirmed: bool) -> Outcome[Proposal]:
    """Set up the models, and this project's checks.

    It shows what it has found, asks once, tries the checks, and never overwrites a setting.
    """
    if on_a_terminal() and not human_confirmed:
        offer_a_sandbox(Path.cwd())
    return init(Path.cwd(), confirmation(human_confirmed, default=True))
