"""The single steps: `quick`, `plan`, `work`, `implement` and `code`."""

import click
from click.shell_completion import CompletionItem

from rolemux.cli.options import check_options, detach_option, id_option, task_argument, text_option
from rolemux.cli.output import reports
from rolemux.cli.tables import show_graph
from rolemux.cli.working import working
from rolemux.outcome import Outcome
from rolemux.workflow import steps
from rolemux.workflow.workspace import Workspace


@click.group("quick")
def quick_command() -> None:
    """Start a task whose files you know, with no plan."""


@quick_command.command("start")
@text_option("task", "What to change.")
@click.option("--scope", required=True, help="Comma-separated paths, folders and globs that it may change.")
@check_options
@id_option
@reports()
def quick_start(
    task: str, scope: str, check: tuple[str, ...], generate: tuple[str, ...], new_id: str | None
) -> Outcome:
    """Record a task and its scope. No model is called."""
    with working() as workspace:
        return steps.quick_start(workspace, task, scope, check, generate, new_id)


@click.group("plan")
def plan_command() -> None:
    """Have a change planned, and the plan reviewed."""


@plan_command.command("start")
@text_option("task", "What to change.")
@id_option
@detach_option
@reports()
def plan_start(task: str, new_id: str | None, detach: bool) -> Outcome:
    """Ask the planner for a plan."""
    with working() as workspace:
        return steps.plan_start(workspace, task, new_id, detach=detach)


@plan_command.command("answer")
@task_argument()
@text_option("answer", "The answer to the planner's question.")
@detach_option
@reports()
def plan_answer(task_id: str, answer: str, detach: bool) -> Outcome:
    """Answer the planner's question."""
    with working() as workspace:
        return steps.answer(workspace, task_id, answer, of_plan=True, detach=detach)


@plan_command.command("review")
@task_argument()
@detach_option
@reports()
def plan_review(task_id: str, detach: bool) -> Outcome:
    """Review the plan once; a rejection gets one revision."""
    with working() as workspace:
        return steps.review_step(workspace, task_id, "plan review", detach=detach)


@plan_command.command("revise")
@task_argument()
@text_option("feedback", "What should change in the plan.")
@detach_option
@reports()
def plan_revise(task_id: str, feedback: str, detach: bool) -> Outcome:
    """Reopen the plan for the units that have not started."""
    with working() as workspace:
        return steps.plan_revise(workspace, task_id, feedback, detach=detach)


@plan_command.command("graph")
@task_argument()
@click.option("--full", is_flag=True, help="Include each unit's packet.")
@reports(show_graph)
def plan_graph(task_id: str, full: bool) -> Outcome:
    """Show the units, their order and which are ready."""
    from rolemux.workflow.looking import graph

    return graph(Workspace.here(), task_id, full=full)


@click.group("work")
def work_command() -> None:
    """Start a plan's units, integrate them, or adopt work done by hand."""


@work_command.command("start")
@task_argument()
@click.argument("unit")
@reports()
def work_start(task_id: str, unit: str) -> Outcome:
    """Make a ready unit a task of its own, ID--UNIT. No model is called."""
    with working() as workspace:
        return steps.work_start(workspace, task_id, unit)


@work_command.command("integrate")
@task_argument()
@detach_option
@reports()
def work_integrate(task_id: str, detach: bool) -> Outcome:
    """Check and review all units as one change."""
    with working() as workspace:
        return steps.work_integrate(workspace, task_id, detach=detach)


@work_command.command("adopt")
@task_argument()
@text_option("note", "What was done by hand, for the reviewer.")
@reports()
def work_adopt(task_id: str, note: str) -> Outcome:
    """Take the files as they are, finished by hand, on to review."""
    from rolemux.workflow.recovery import adopt

    with working() as workspace:
        return adopt(workspace, task_id, note)


@click.command("answer")
@task_argument()
@text_option("answer", "The answer to the implementer's question.")
@detach_option
@reports()
def implement_answer(task_id: str, answer: str, detach: bool) -> Outcome:
    """Answer the implementer's question."""
    with working() as workspace:
        return steps.answer(workspace, task_id, answer, of_plan=False, detach=detach)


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
def implement_task(task_id: str, detach: bool) -> Outcome:
    with working() as workspace:
        return steps.implement(workspace, task_id, detach=detach)


@click.group(
    "implement",
    cls=ImplementCommand,
    commands=[implement_answer],
    options_metavar="",
    subcommand_metavar="ID [--detach] [--json] | answer ID ...",
)
def implement_command() -> None:
    """Have the implementer make the change, or answer its question."""


@click.group("code")
def code_command() -> None:
    """Have a task's code reviewed."""


@code_command.command("review")
@task_argument()
@detach_option
@reports()
def code_review(task_id: str, detach: bool) -> Outcome:
    """Run the checks, then review once; a rejection gets one fix."""
    with working() as workspace:
        return steps.review_step(workspace, task_id, "code review", detach=detach)
