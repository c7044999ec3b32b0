"""`configure`."""

from pathlib import Path

import click

from rolemux.cli.options import read_input
from rolemux.cli.output import reports, say
from rolemux.config import files
from rolemux.config.schema import CONFIG_ROLES, Config
from rolemux.outcome import Outcome
from rolemux.tasks.roles import spelt


@click.command("configure")
@click.option("--global/--project", "is_global", default=True, help="Your own file, or the repository's.")
@click.option("--role", type=click.Choice([spelt(role) for role in CONFIG_ROLES]))
@click.option("--runner", metavar="P", help="The role's provider.")
@click.option("--model", metavar="M", help="The role's model.")
@click.option("--effort", metavar="E", help="The model's reasoning effort.")
@click.option("--speed", metavar="S", help="The model's speed tier.")
@click.option("--review-max-rounds", type=click.IntRange(0), metavar="N", help="0 is unlimited.")
@click.option("--from", "source", metavar="PATH", help="Merge a TOML file in; - is stdin.")
@reports(lambda outcome: say(f"Saved {outcome.result['path']}"))
def configure_command(
    is_global: bool,
    role: str | None,
    runner: str | None,
    review_max_rounds: int | None,
    source: str | None,
    **choices: str | None,
) -> Outcome:
    """Choose each role's model."""
    from rolemux.config.edit import file_to_edit, merge_into
    from rolemux.providers.registry import check_provider_name

    changes = files.parse_table(read_input(source), source) if source else {}
    if role and runner and choices["model"]:
        profile = {"provider": runner} | {key: value for key, value in choices.items() if value}
        changes.setdefault("profiles", {})[role.replace("-", "_")] = profile
    if review_max_rounds is not None:
        changes["review_max_rounds"] = review_max_rounds
    if not changes:
        raise click.UsageError("Give --role R --runner P --model M, --review-max-rounds N or --from PATH.")

    def check(config: Config) -> None:
        for profile in config.values.profiles.values():
            check_provider_name(profile.provider or "", config)

    file = file_to_edit("global" if is_global else "project", Path.cwd())
    merge_into(file, changes, Path.cwd(), check)
    return Outcome({"path": str(file)})
