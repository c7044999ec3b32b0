"""`plan edit`: a person's own version of a plan. No model is called."""

import io
import json
from contextlib import suppress
from pathlib import Path

import click
import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString, walk_tree

from rolemux.commands.terminal.options import (
    complete_path,
    confirmation,
    confirmed_option,
    on_a_terminal,
    read_input,
    task_argument,
)
from rolemux.commands.terminal.output import reports
from rolemux.config.disk import read_text, replace_text
from rolemux.config.yaml_text import BadYaml, parse_yaml
from rolemux.engine.reading import read_plan
from rolemux.engine.recovery import claimed
from rolemux.engine.standing import standing
from rolemux.errors import RoleMuxError
from rolemux.gitstore.editor import edit
from rolemux.outcome import Advisory, Confirm, Outcome, agreed_already
from rolemux.tasks.authoring import Draft
from rolemux.tasks.own_edits import plan_edited, require_editable_plan
from rolemux.tasks.plan import Plan, Unit
from rolemux.tasks.reply_forms import unique_keys
from rolemux.tasks.standing import Standing
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import Task
from rolemux.tasks.turns import BadReply
from rolemux.text import nearest
from rolemux.tree.place import require_trusted
from rolemux.workspace.workspace import Workspace, timestamp

_HEADING = "# Save and close to replace the plan. A unit that has started cannot change.\n"
_KEYS = (*Plan.__struct_fields__, "title", "status", "question", "needs")


def editable_task(workspace: Workspace, task_id: str) -> Task:
    family = workspace.family(task_id)
    if family.integration:
        raise refusal(family.integration, "plan edit", "every unit is done and integration has begun")
    require_editable_plan(family.root)
    require_trusted(workspace, family.root)
    return family.root


def _draft_file(workspace: Workspace, task: Task) -> Path:
    """The plan as YAML, or the person's last attempt at editing this very plan."""
    file = workspace.folder(task.id) / f"plan-{task.subject[:8]}.yaml"
    if not file.exists() or not file.read_bytes().strip():
        plan = json.loads(msgspec.json.encode(task.plan))
        walk_tree(plan, map={"\n": _as_block})
        YAML(pure=True).dump(plan, text := io.StringIO())
        replace_text(file, _HEADING + text.getvalue())
    return file


def _as_block(text: str) -> str:
    """A text as a YAML block, if it can be one.

    A person can type freely in a block, but only quotes can hold a control character.
    """
    return LiteralScalarString(text) if text.replace("\n", "").isprintable() else text


def plan_from_editor(workspace: Workspace, task_id: str) -> Outcome[Standing]:
    task = editable_task(workspace, task_id)
    edit(file := _draft_file(workspace, task))
    try:
        outcome = edit_plan(workspace, task, read_text(file, code="BAD_PLAN"), agreed_already)
    except RoleMuxError as error:
        again = " Editing the plan again opens it." if error.code == "BAD_PLAN" else ""
        message = f"{error.message}\nYour edit is kept in {file}.{again}"
        raise RoleMuxError(error.code, message, exit_code=error.exit_code) from None
    file.unlink()
    return outcome


def edit_plan(workspace: Workspace, shown: Task, text: str, confirm: Confirm) -> Outcome[Standing]:
    """Records a plan that a person has edited.

    `shown` is the task as it was when the person began to edit.
    """
    plan = _read(workspace, shown, text)
    if plan == shown.plan:
        return standing(workspace, shown.id).advising(Advisory("UNCHANGED", "The plan is as it was."))
    confirm(f"This replaces the plan of {shown.id}.")
    with claimed(workspace, shown.id, anywhere=True):
        task = editable_task(workspace, shown.id)
        if task.plan != shown.plan:
            raise RoleMuxError("STALE_GATE", f"The plan of {task.id} changed while you were editing it.")
        # Read again, since a unit may have started meanwhile.
        edited = plan_edited(task, _read(workspace, task, text), timestamp())
        workspace.record_over(task, edited, "Edit the plan by hand")
        return standing(workspace, task.id)


def _read(workspace: Workspace, task: Task, text: str) -> Plan:
    try:
        fields = _parsed(text)
        if not isinstance(fields, dict):
            raise BadReply("It needs `summary`, `complexity` and `units`.")
        _require_known(fields, _KEYS)
        if isinstance(fields.get("units"), list):
            for unit in fields["units"]:
                _require_known(unit, Unit.__struct_fields__)
        draft = read_plan(workspace, task, json.dumps({**fields, "status": "ready"}, default=str))
    except (BadReply, ValueError, TypeError, RecursionError) as problem:
        raise RoleMuxError("BAD_PLAN", f"That plan cannot be used, so nothing changed. {problem}") from None
    assert isinstance(draft, Draft)
    return draft.plan


def _parsed(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text, object_pairs_hook=unique_keys)
    try:
        return parse_yaml(text)
    except BadYaml as error:
        raise BadReply(f"It is {error}.") from None


def _require_known(fields: object, known: tuple[str, ...]) -> None:
    """Refuses an unknown key. A misspelt `checks` would otherwise leave a unit with none."""
    if not isinstance(fields, dict):
        return
    for key in fields:
        if key not in known:
            raise BadReply(f"It has the unknown key {key!r}.{nearest(str(key), known)}")


@click.command("edit")
@task_argument()
@click.option(
    "--from", "source", metavar="FILE", shell_complete=complete_path, help="Read YAML or JSON; - is stdin."
)
@confirmed_option
@reports()
def plan_edit(task_id: str, source: str | None, human_confirmed: bool) -> Outcome[Standing]:
    """Change the plan yourself, in your editor. No model is called."""
    workspace = Workspace.here()
    if source is not None:
        task = editable_task(workspace, task_id)
        return edit_plan(workspace, task, read_input(source), confirmation(human_confirmed))
    if not on_a_terminal():
        raise click.UsageError("An editor needs a terminal. Give the plan with --from FILE.")
    return plan_from_editor(workspace, task_id)
