"""`install`: puts the skill and Codex's rule in place, or takes them back."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import click
from msgspec import Struct

from rolemux.commands.terminal.host_sandbox import ALLOW_CODEX
from rolemux.commands.terminal.options import completing
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_table
from rolemux.config.disk import project_root, replace_text, require_inside, shortened
from rolemux.errors import RoleMuxError
from rolemux.hosts.skill import HOSTS, HostFile, State, codex_rule, skill_files
from rolemux.outcome import Advisory, Outcome
from rolemux.text import nearest

_INSTALLING = {"missing": "installed", "current": "unchanged", "stale": "updated", "edited": "replaced"}


class HandledFile(Struct, frozen=True):
    path: str
    hosts: Sequence[str]
    kind: str
    action: str


class Installed(Struct, frozen=True):
    files: list[HandledFile]


def install(
    hosts: Collection[str], project: Path | None, *, force: bool, remove: bool, allow_codex: bool
) -> Outcome[Installed]:
    """Installs for the checkout around `project`, or else for the user. A refusal precedes any change."""
    root = project_root(project) if project else None
    files = [file for file in skill_files(root) if set(file.hosts) & set(hosts)]
    if root:
        for file in files:
            require_inside(file.path, root)
    if allow_codex or (remove and not root and "codex" in hosts):
        files.append(codex_rule())
    for file in files:
        _require_room(file.path, for_writing=not remove)
    states = {file: file.state() for file in files}
    edited = [str(file.path) for file in files if states[file] == "edited"]
    if edited and not force:
        raise RoleMuxError(
            "FILE_EDITED",
            f"Somebody edited or wrote {', '.join(edited)}, so nothing was changed. Keep a copy if you "
            f"want it, then add --force to {'remove' if remove else 'replace'} it.",
        )
    rows = []
    for file, state in states.items():
        action = _remove(file, state, root) if remove else _write(file, state)
        rows.append(HandledFile(str(file.path), file.hosts, file.kind, action))
    outcome = Outcome(Installed(rows))
    if remove or "codex" not in hosts:
        return outcome
    return outcome.advising(*_about_the_sandbox(allow_codex))


def _require_room(path: Path, *, for_writing: bool) -> None:
    """Refuses a path where a folder stands in for the file, or a file for one of its folders."""
    real = Path(os.path.realpath(path))
    above = next(folder for folder in real.parents if os.path.lexists(folder))
    if real.is_dir():
        problem = f"{real} is a folder"
    elif for_writing and not above.is_dir():
        problem = f"{above} is not a folder"
    else:
        return
    raise RoleMuxError("BAD_CONFIG", f"{problem}, so nothing was changed. Move it away and try again.")


def _write(file: HostFile, state: State) -> str:
    if state != "current":
        replace_text(file.path, file.text)
    return _INSTALLING[state]


def _remove(file: HostFile, state: State, root: Path | None) -> str:
    if state == "missing":
        return "absent"
    file.path.unlink(missing_ok=True)
    if file.kind == "skill":
        # Only while they are empty. In HOME the folders above the skill's own are the host's.
        with suppress(OSError):
            for folder in file.path.parents[: 3 if root else 1]:
                folder.rmdir()
    return "removed"


def _about_the_sandbox(allowed: bool) -> list[Advisory]:
    if allowed:
        reach = "Codex may now run `rolemux`, and any --check command that it passes, outside its sandbox."
        return [Advisory("CODEX_ALLOWED", reach)]
    if codex_rule().state() == "missing":
        return [Advisory("CODEX_SANDBOX", f"Codex's sandbox stops RoleMux. To lift it: `{ALLOW_CODEX}`.")]
    return []


def _hosts_named(values: tuple[str, ...]) -> set[str]:
    names = ",".join(values).lower().replace(",", " ").split()
    choices = f"Give --hosts all, or some of {','.join(HOSTS)}."
    for name in names:
        if name not in (*HOSTS, "all"):
            raise click.UsageError(f"{name!r} is not a host.{nearest(name, HOSTS)} {choices}")
    if not names:
        raise click.UsageError(choices)
    return set(HOSTS if "all" in names else names)


def _show(outcome: Outcome[Installed]) -> None:
    files = outcome.result.files
    rows = [(", ".join(file.hosts), file.action, shortened(Path(file.path))) for file in files]
    say_table(("HOST", "ACTION", "FILE"), rows)
    if files[0].action not in ("removed", "absent"):
        say('Start a new session of your agent and say "Have RoleMux …".')


@click.command("install")
@click.option("--global", "for_user", is_flag=True, help="For you, in every repository.")
@click.option("--project", is_flag=True, help="In this repository, to be committed.")
@click.option(
    "--hosts",
    multiple=True,
    metavar="H",
    shell_complete=completing(("all", *HOSTS)),
    help="all, or some of claude,codex,copilot,antigravity.",
)
@click.option("--force", is_flag=True, help="Also replace or remove a file that somebody edited.")
@click.option("--remove", is_flag=True, help="Take the files back.")
@click.option("--allow-codex", is_flag=True, help="Let Codex run rolemux outside its sandbox.")
@reports(_show)
def install_command(
    for_user: bool, project: bool, hosts: tuple[str, ...], force: bool, remove: bool, allow_codex: bool
) -> Outcome[Installed]:
    """Teach your coding agent to use RoleMux."""
    if for_user == project:
        raise click.UsageError("Give either --global or --project, as in `install --global --hosts all`.")
    chosen = _hosts_named(hosts)
    if allow_codex and "codex" not in chosen:
        raise click.UsageError("--allow-codex needs codex among --hosts.")
    return install(
        chosen, Path.cwd() if project else None, force=force, remove=remove, allow_codex=allow_codex
    )
