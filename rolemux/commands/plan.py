"""`plan graph`, `plan start`, `plan review` and `plan revise`."""

import click
from msgspec import Struct
from msgspec.structs import asdict, replace

from rolemux.commands.answer import answer_command
from rolemux.commands.driving import take_step
from rolemux.commands.plan_edit import plan_edit
from rolemux.commands.terminal.options import (
    detach_option,
    id_option,
    task_argument,
    text_option,
    worktree_options,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next, say_table, styled
from rolemux.commands.terminal.role_flags import Models, role_options, use_models
from rolemux.commands.terminal.working import steerable
from rolemux.engine import starting
from rolemux.engine.driver import operate, taking
from rolemux.outcome import Outcome
from rolemux.tasks import steps
from rolemux.tasks.family import Family
from rolemux.tasks.ids import child_id
from rolemux.tasks.plan import Unit, critical_path, waves
from rolemux.tasks.standing import Standing, about, standing_of
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.workspace import Workspace


class GraphUnit(Unit, frozen=True, kw_only=True):
    status: str = "not_started"
    task_id: str | None = None


class Graph(Struct, frozen=True):
    complexity: str
    summary: str | None
    waves: list[list[str]]
    ready: list[str]
    critical_path: list[str]
    units: list[GraphUnit]
    final_checks: tuple[str, ...]


def graph(workspace: Workspace, task_id: str, *, full: bool = False) -> Outcome[Graph]:
    """A plan's units, their order and which are ready."""
    family = workspace.family(task_id)
    plan = family.plan
    shape = Graph(
        complexity=plan.complexity,
        summary=plan.summary if full else None,
        waves=waves(plan),
        ready=[unit.id for unit in family.ready_units()],
        critical_path=critical_path(plan),
        units=[_with_progress(family, unit if full else _outline(unit)) for unit in plan.units],
        final_checks=family.root.all_checks,
    )
    return Outcome(shape, about(family.root))


def _outline(unit: Unit) -> Unit:
    order = {"depends_on": unit.depends_on, "estimated_minutes": unit.estimated_minutes}
    return replace(Unit(unit.id, unit.objective, unit.scope, unit.context_group), **order)


def _with_progress(family: Family, unit: Unit) -> GraphUnit:
    if unit.id not in family.children:
        return GraphUnit(**asdict(unit))
    task_id = child_id(family.root.id, unit.id)
    return GraphUnit(**asdict(unit), task_id=task_id, status=standing_of(family, task_id).result.status)


def plan_start(
    workspace: Workspace,
    text: str,
    task_id: str | None = None,
    *,
    worktree: bool | None = None,
    base: str | None = None,
    detach: bool = False,
) -> Outcome[Standing]:
    task = starting.start_task(workspace, text, scope=None, task_id=task_id, worktree=worktree, base=base)
    left_out = starting.about_the_base(workspace, task)
    with taking(workspace, task.id) as task:
        outcome = operate(workspace, task, steps.for_first_draft(task), "plan start", detach=detach)
    return outcome.advising(*left_out, *starting.project_profiles(workspace.config, task))


def plan_review(workspace: Workspace, task_id: str, *, detach: bool = False) -> Outcome[Standing]:
    return take_step(workspace, task_id, "plan review", detach=detach)


def plan_revise(
    workspace: Workspace, task_id: str, feedback: str, *, detach: bool = False
) -> Outcome[Standing]:
    feedback = persons_text(workspace, feedback, "feedback")
    with taking(workspace, task_id) as task:
        if task.is_plan and (integration := workspace.family(task_id).integration):
            raise steps.refusal(integration, "plan revise", "every unit is done and integration has begun")
        ready = steps.for_revise(task, feedback)
        return operate(workspace, task, ready, "plan revise", detach=detach, subject=f"Revise: {feedback}")


def _show_graph(outcome: Outcome[Graph]) -> None:
    result, plan_id = outcome.result, outcome.about.id
    click.echo(f"{styled(plan_id, bold=True)}  {result.complexity}")
    units = {unit.id: unit for unit in result.units}
    rows = []
    for number, wave in enumerate(result.waves, 1):
        for name in wave:
            unit = units[name]
            after, scope = ", ".join(unit.depends_on), ", ".join(unit.scope)
            rows.append([number, name, unit.status, f"{unit.estimated_minutes:g}", after, scope])
    say_table(["WAVE", "UNIT", "STATUS", "MIN", "AFTER", "SCOPE"], rows)
    say(f"Critical path: {' → '.join(result.critical_path)}")
    if result.final_checks:
        say(f"Checks on the whole: {'; '.join(result.final_checks)}")
    if result.summary is not None:
        for unit in units.values():
            _show_in_full(unit)
    if result.ready:
        say_next(f"rolemux work start {plan_id} {result.ready[0]}")
    else:
        say_next(f"rolemux status {plan_id}")


def _show_in_full(unit: Unit) -> None:
    say(f"\n{unit.id}: {unit.objective}", bold=True)
    say(unit.instructions)
    for name in ("context_files", "symbols", "acceptance", "generate", "checks"):
        if getattr(unit, name):
            say(f"  {name.replace('_', ' ')}: {'; '.join(getattr(unit, name))}")


@click.group("plan", commands=[answer_command("planner"), plan_edit])
def plan_command() -> None:
    """Have a change planned, and the plan reviewed."""


@plan_command.command("start")
@text_option("task", "What to change.")
@role_options("planner", "implementer", "reviewer")
@id_option
@worktree_options
@detach_option
@reports()
def plan_start_command(
    task: str, models: Models, new_id: str | None, worktree: bool | None, base: str | None, detach: bool
) -> Outcome[Standing]:
    """Ask the planner for a plan."""
    with steerable() as workspace:
        use_models(workspace, models)
        return plan_start(workspace, task, new_id, worktree=worktree, base=base, detach=detach)


@plan_command.command("review")
@task_argument()
@detach_option
@reports()
def plan_review_command(task_id: str, detach: bool) -> Outcome[Standing]:
    """Review the plan once; a rejection gets one revision."""
    with steerable() as workspace:
        return plan_review(workspace, task_id, detach=detach)


@plan_command.command("revise")
@task_argument()
@text_option("feedback", "What should change in the plan.")
@detach_option
@reports()
def plan_revise_command(task_id: str, feedback: str, detach: bool) -> Outcome[Standing]:
    """Reopen the plan for the units that have not started."""
    with steerable() as workspace:
        return plan_revise(workspace, task_id, feedback, detach=detach)


@plan_command.command("graph")
@task_argument()
@click.option("--full", is_flag=True, help="Include each unit's packet.")
@reports(_show_graph, read_only=True)
def plan_graph(task_id: str, full: bool) -> Outcome[Graph]:
    """Show the units, their order and which are ready."""
    return graph(Workspace.here(), task_id, full=full)
