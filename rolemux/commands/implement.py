"""`implement`: the implementer's one turn."""

import click
from click.shell_completion import CompletionItem

from rolemux.commands.answer import answer_command
from rolemux.commands.driving import take_step
from rolemux.commands.terminal.options import detach_option, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.working import steerable
from rolemux.outcome import Outcome
from rolemux.tasks.standing import Standing
from rolemux.workspace.workspace import Workspace


def implement(workspace: Workspace, task_id: str, *, detach: bool = False) -> Outcome[Standing]:
    return take_step(workspace, workspace.acting_task(task_id).id, "implement", detach=detach)


class ImplementCommand(click.Group):
    """`implement ID` is a command, and `implement answer ID` its subcommand."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = [word for word in args if not word.startswith("-")]
        if words[:1] == ["answer"] or set(args) & {"-h", "--help"} or (ctx.resilient_parsing and not args):
            return super().parse_args(ctx, args)
        return super().parse_args(ctx, [_IMPLEMENT_ITSELF, *args])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        task_ids = implement_task.params[0].shell_complete(ctx, incomplete)
        return [*super().shell_complete(ctx, incomplete), *task_ids]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        return (
            ("", implement_task, args[1:])
            if args[0] == _IMPLEMENT_ITSELF
            else super().resolve_command(ctx, args)
        )


_IMPLEMENT_ITSELF = "\0"


@click.command()
@task_argument()
@detach_option
@reports()
def implement_task(task_id: str, detach: bool) -> Outcome[Standing]:
    with steerable() as workspace:
        return implement(workspace, task_id, detach=detach)


@click.group(
    "implement",
    cls=ImplementCommand,
    commands=[answer_command("implementer")],
    options_metavar="",
    subcommand_metavar="[ID] [--detach] [--json] | answer [ID] ...",
)
def implement_command() -> None:
    """Have the implementer make the change, or answer its question."""
