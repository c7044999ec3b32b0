"""Commands that only look."""

from collections.abc import Iterator

import msgspec

from rolemux.errors import RoleMuxError
from rolemux.gitstore.residence import lives_here
from rolemux.outcome import Advisory, Json, Outcome
from rolemux.tasks import plan as plans
from rolemux.tasks.control import control, focus
from rolemux.tasks.family import Family
from rolemux.tasks.ids import child_id
from rolemux.tasks.task import Task
from rolemux.tasks.usage import total
from rolemux.text import one_line
from rolemux.workflow.results import result
from rolemux.workflow.workspace import Workspace, timestamp


def _about(task: Task) -> Json:
    return {"id": task.id, "phase": task.phase}


def status(workspace: Workspace, task_id: str, *, full: bool = False) -> Outcome:
    outcome = result(workspace, task_id, full=full, recheck=True).succeeded()
    if not full:
        return outcome
    task = workspace.tasks.load(task_id)
    shown = (
        "text",
        "summary",
        "checks",
        "generate",
        "settings",
        "sessions",
        "verdicts",
        "gates",
        "check_runs",
    )
    return outcome.adding(
        kind=task.kind, **{name: msgspec.to_builtins(getattr(task, name)) for name in shown}
    )


def approval(workspace: Workspace, task_id: str) -> Outcome:
    from rolemux.workflow.gate_report import diff_commands, gate_report, gate_warnings

    outcome = status(workspace, task_id)
    if "approval_id" not in outcome.result:
        return outcome
    family = workspace.family(task_id)
    task = focus(family, family.member(task_id))
    report = gate_report(workspace, family, task, list(gate_warnings(workspace, task)))
    return outcome.adding(summary=task.summary, diff_commands=diff_commands(task), report=report)


def families(workspace: Workspace, unreadable: list[Advisory], *only: str) -> Iterator[Family]:
    """Every task, or `only` these, each once. One that cannot be read is noted and hides no other."""
    covered: set[str] = set()
    for task_id in only or workspace.tasks.ids():
        try:
            if task_id not in covered:
                family = workspace.family(task_id)
                covered.update(task.id for task in family.children.values())
                yield family
        except RoleMuxError as error:
            unreadable.append(Advisory(error.code, error.message))


def listing(workspace: Workspace) -> Outcome:
    unreadable: list[Advisory] = []
    rows = [[_row(family, task) for task in family.members] for family in families(workspace, unreadable)]
    rows.sort(key=lambda members: str(members[0]["created_at"]), reverse=True)
    return Outcome({"tasks": [row for members in rows for row in members]}).advising(
        *dict.fromkeys(unreadable)
    )


def _row(family: Family, task: Task) -> Json:
    outcome = control(family, task.id)
    return outcome.task | {
        "kind": task.kind,
        "status": outcome.result["status"],
        "next_action": outcome.result["next_action"],
        "elsewhere": outcome.result.get("elsewhere"),
        "title": one_line(task.unit.objective if task.unit else task.text[:400], 60),
        "created_at": task.created_at,
    }


def log(workspace: Workspace, task_id: str) -> Outcome:
    history = workspace.tasks.history(task_id)
    entries = [
        {"commit": each.commit, "at": timestamp(each.time), "subject": each.subject} for each in history
    ]
    return Outcome({"entries": entries}, _about(workspace.tasks.load(task_id)))


def diff(workspace: Workspace, task_id: str, *, with_binaries: bool = False) -> Outcome:
    """The files as they are while work goes on here; otherwise as they were last recorded."""
    from rolemux.gitstore.changes import write_snapshot
    from rolemux.gitstore.diffs import file_diffs
    from rolemux.workflow.files import current_change, stored_change

    family = workspace.family(task_id)
    task = family.member(task_id)
    under_way = task.phase in ("implementing", "code_review") and task.baseline_fixed
    is_live = under_way and lives_here(workspace.repo, task)
    change = current_change(workspace, task) if is_live else stored_change(workspace, family, task)
    patch = b"".join(
        each.patch
        for each in file_diffs(
            workspace.repo, write_snapshot(workspace.repo, change), with_binaries=with_binaries
        )
    )
    return Outcome(
        {"changed_files": list(change), "diff": patch.decode(errors="surrogateescape")}, _about(task)
    )


def _with_live_usage(workspace: Workspace, task_id: str) -> tuple[Family, Task]:
    from rolemux.workflow.activity import with_open_turns_counted

    family = workspace.family(task_id)
    for member in family.members:
        family = family.with_member(with_open_turns_counted(workspace, member))
    return family, family.member(task_id)


def usage(workspace: Workspace, task_id: str) -> Outcome:
    family, task = _with_live_usage(workspace, task_id)
    sums = (family if task.id == family.root.id else Family(task)).usage_by_seat()
    roles: Json = {}
    for seat in dict.fromkeys(seat for seat, _ in sums):
        by_model = {model: used for (each, model), used in sums.items() if each == seat}
        roles[seat] = {"models": list(by_model)} | total(by_model.values()).to_json()
    return Outcome({"roles": roles, "totals": total(sums.values()).to_json()}, _about(task))


def budget(workspace: Workspace, task_id: str) -> Outcome:
    family, named = _with_live_usage(workspace, task_id)
    task = focus(family, named)
    # Each unit has the limits to itself, so a plan shows the one that is nearest to them.
    counted = family.members if task.is_plan else [task]
    roles = {
        role: msgspec.structs.asdict(task.settings.budget(role))
        | {"used_turns": max(each.usage(role).agent_turns for each in counted)}
        for role in task.settings.profiles
        if task.is_plan or role in (task.author, task.reviewer)
    }
    limits = {
        "task_id": task.id if task.id != task_id else None,
        "roles": roles,
        "task_max_tokens": family.root.settings.task_max_tokens,
        "used_tokens": total(family.usage_by_seat().values()).tokens.total_tokens,
        "review_round": task.rounds,
        "max_rounds": task.settings.review_max_rounds,
    }
    return Outcome(limits, _about(named))


def graph(workspace: Workspace, task_id: str, *, full: bool = False) -> Outcome:
    family = workspace.family(task_id)
    plan = family.plan
    outline = ("id", "objective", "scope", "depends_on", "context_group", "estimated_minutes")
    units = [
        {name: value for name, value in msgspec.structs.asdict(unit).items() if full or name in outline}
        | _unit_progress(family, unit)
        for unit in plan.units
    ]
    shape = {
        "complexity": plan.complexity,
        "summary": plan.summary if full else None,
        "waves": plans.waves(plan),
        "ready": [unit.id for unit in family.ready_units()],
        "critical_path": plans.critical_path(plan),
        "units": units,
    }
    return Outcome(shape, _about(family.root))


def _unit_progress(family: Family, unit: plans.Unit) -> Json:
    if unit.id not in family.children:
        return {"status": "not_started"}
    task_id = child_id(family.root.id, unit.id)
    return {"task_id": task_id, "status": control(family, task_id).result["status"]}
