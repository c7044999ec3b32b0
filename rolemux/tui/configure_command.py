"""`configure`: sets each role's model, from flags, from a file or in the picker."""

from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import Struct

from rolemux.commands.terminal.options import (
    complete_path,
    complete_provider,
    completing,
    on_a_terminal,
    read_input,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table
from rolemux.config import files
from rolemux.config.directions import settings_in
from rolemux.config.disk import shortened
from rolemux.config.edit import file_to_edit, merge_into, preview
from rolemux.config.schema import CONFIG_ROLES, Config, ConfigRole, ProfileTable
from rolemux.config.validation import validated
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory, Outcome
from rolemux.providers.registry import check_provider
from rolemux.tasks.roles import REVIEWERS, ROLES, Profile, dashed
from rolemux.text import nearest

_ROLE_NAMES = [dashed(role) for role in CONFIG_ROLES]
_PROFILE_KEYS = ("provider", "model", "effort", "speed")
_FLAGS = (
    "Give --role R --runner P --model M [--effort E] [--speed S], --review-max-rounds N, or --from PATH. "
    f"R is one of {', '.join(_ROLE_NAMES)}; `rolemux models` lists P and M."
)


class Configured(Struct, frozen=True):
    path: str
    changed: bool
    profiles: dict[ConfigRole, ProfileTable]
    review_max_rounds: int
    missing_roles: list[ConfigRole]


class Cancelled(Struct, frozen=True):
    cancelled: bool = True


def _role(ctx: click.Context, parameter: click.Parameter, typed: str | None) -> str | None:
    if typed is not None and dashed(typed.lower()) not in _ROLE_NAMES:
        choices = ", ".join(_ROLE_NAMES)
        raise click.UsageError(
            f"{typed!r} is not a role.{nearest(typed, _ROLE_NAMES)} Choose from {choices}.", ctx
        )
    return typed and typed.lower().replace("-", "_")


def _show(outcome: Outcome[Configured | Cancelled]) -> None:
    result = outcome.result
    if isinstance(result, Cancelled):
        return say("Cancelled. Nothing was written.")
    say(f"{'Saved' if result.changed else 'No change to'} {shortened(Path(result.path))}")
    rows = []
    for role, each in result.profiles.items():
        rows.append(
            (dashed(role), each.provider or "", each.model or "", each.effort or "", each.speed or "")
        )
    if rows:
        say_table(("ROLE", "PROVIDER", "MODEL", "EFFORT", "SPEED"), rows)
    if result.missing_roles:
        say_next(f"rolemux configure --role {dashed(result.missing_roles[0])}")
    else:
        say_next("rolemux doctor")


@click.command("configure")
@click.option("--global", "for_user", is_flag=True, help="Edit ~/.rolemux/config.toml, the default.")
@click.option("--project", is_flag=True, help="Edit the repository's .rolemux.toml.")
@click.option(
    "--role", metavar="R", callback=_role, shell_complete=completing(_ROLE_NAMES), help=", ".join(_ROLE_NAMES)
)
@click.option("--runner", "provider", metavar="P", shell_complete=complete_provider, help="Its provider.")
@click.option("--model", metavar="M", help="Its model.")
@click.option("--effort", metavar="E", help="The model's reasoning effort.")
@click.option("--speed", metavar="S", help="The model's speed tier.")
@click.option("--review-max-rounds", "rounds", type=click.IntRange(0), metavar="N", help="0 is unlimited.")
@click.option(
    "--from", "source", metavar="PATH", shell_complete=complete_path, help="Merge in a TOML file; - is stdin."
)
@reports(_show)
def configure_command(
    for_user: bool,
    project: bool,
    role: ConfigRole | None,
    rounds: int | None,
    source: str | None,
    **profile: str | None,
) -> Outcome[Configured | Cancelled]:
    """Choose each role's model.

    On a terminal, without --model, --review-max-rounds or --from, it opens a picker.
    """
    if for_user and project:
        raise click.UsageError("Give --global or --project, not both.")
    folder = Path.cwd()
    file = file_to_edit("project" if project else "global", folder)
    given = {key for key, value in profile.items() if value is not None}
    if rounds is None and source is None and given <= {"provider"} and on_a_terminal():
        from rolemux.tui.picker import pick

        changes = pick(file, folder, role, profile["provider"])
        if changes is None:
            return Outcome(Cancelled())
    else:
        changes = _changes(role, profile, rounds, source)
    changed = merge_into(file, changes, folder, lambda config: _check_providers(changes, config))
    config = preview(file, {}, folder)
    missing = _missing_roles(config)
    result = Configured(str(file), changed, config.values.profiles, config.values.review_max_rounds, missing)
    return Outcome(result).advising(*_not_in_force(file, changes, folder))


def _missing_roles(config: Config) -> list[ConfigRole]:
    """The roles to configure before a task can run. `reviewer` stands for each kind of reviewer."""
    missing = set()
    for role in ROLES:
        if not config.profile(role):
            missing.add("reviewer" if role in REVIEWERS else role)
    return [role for role in CONFIG_ROLES if role in missing]


def _changes(
    role: ConfigRole | None, profile: dict[str, str | None], rounds: int | None, source: str | None
) -> files.Table:
    """The changes that the flags and --from ask for. Flags win."""
    flags = {"--role": role, "--runner": profile["provider"], "--model": profile["model"]}
    lacking = [flag for flag, value in flags.items() if value is None]
    if lacking and (role or any(value is not None for value in profile.values())):
        raise click.UsageError(f"Missing {' and '.join(lacking)}. {_FLAGS}")
    if lacking and rounds is None and source is None:
        raise click.UsageError(f"Nothing to set, and the picker needs a terminal without --json. {_FLAGS}")
    changes: files.Table = {}
    if source is not None:
        changes = files.parse_table(read_input(source), "Standard input" if source == "-" else source)
    if role:
        trimmed = {key: value and value.strip() for key, value in profile.items()}
        validated(trimmed, Profile, "configure")
        if not str(trimmed["model"]).isprintable():
            raise click.UsageError("--model holds a character that cannot be printed. Type it again.")
        changes.setdefault("profiles", {})[role] = {key: trimmed[key] for key in _PROFILE_KEYS}
    if rounds is not None:
        changes["review_max_rounds"] = rounds
    return changes


def _check_providers(changes: files.Table, config: Config) -> None:
    """Checks only the providers that this edit names, so that several bad ones can be mended one by one."""
    for name in changes.get("providers", {}):
        check_provider(name, config)
    for profile in (*changes.get("profiles", {}).values(), *changes.get("panel", ())):
        if profile and "provider" in profile:
            check_provider(profile["provider"], config)


def _not_in_force(file: Path, changes: files.Table, folder: Path) -> Iterator[Advisory]:
    """Why something that was just saved may seem to have no effect."""
    try:
        config, strongest = files.load_config(folder), files.config_files(folder)[-1]
        above = {} if strongest == file else files.read_table(strongest)
    except RoleMuxError as error:
        yield Advisory(error.code, error.message)
        return
    roles = changes.get("profiles", {})
    overridden = [f"profiles.{role}" for role in roles if role in above.get("profiles", {})]
    for key, value in changes.items():
        if key in above and not isinstance(value, dict):
            overridden.append(key)
    if overridden:
        yield Advisory(
            "OVERRIDDEN", f"Here {strongest.name} overrides {', '.join(overridden)}. Use --project."
        )
    named = {*config.values.profiles, *above.get("profiles", {})}
    apart = [dashed(role) for role in REVIEWERS if role in named and role not in roles]
    if "reviewer" in roles and apart:
        yield Advisory("SET_APART", f"Set apart from reviewer, and so not changed: {', '.join(apart)}.")
    if strongest != file:
        return
    if shared := sorted(config.untrusted & settings_in(changes).keys()):
        beside = f"{', '.join(shared)} also holds values that nobody has trusted"
        yield Advisory("UNTRUSTED", f"{beside}. Run `rolemux trust` to see and confirm them.")
