"""`install`."""

from pathlib import Path

import click

from rolemux.commands.terminal.options import completing
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_table
from rolemux.config.disk import shortened
from rolemux.hosts.install import Installed, install
from rolemux.hosts.skill import HOSTS
from rolemux.outcome import Outcome
from rolemux.text import nearest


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
