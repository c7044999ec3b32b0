"""`diff`: a task's change."""

import sys

import click
from msgspec import Struct

from rolemux.commands.terminal.options import task_argument
from rolemux.commands.terminal.output import reports, wants_json
from rolemux.commands.terminal.printing import page_diff, say
from rolemux.gitstore.changes import write_snapshot
from rolemux.gitstore.diffs import file_diffs
from rolemux.gitstore.task_store import reading_objects
from rolemux.outcome import Outcome
from rolemux.tasks.standing import about
from rolemux.tree.recorded import recorded_change
from rolemux.tree.view import view
from rolemux.workspace.workspace import Workspace


class Diff(Struct, frozen=True):
    changed_files: list[str]
    diff: str


def diff(workspace: Workspace, task_id: str, *, with_binaries: bool = False) -> Outcome[Diff]:
    """The files as they are while work goes on here; otherwise as they were last recorded."""
    family = workspace.family(task_id)
    task = family.member(task_id)
    under_way = task.phase in ("implementing", "code_review") and task.work.baseline_fixed
    with workspace.repo.only_looking(), reading_objects(task_id):
        change = view(workspace, task).change if under_way else recorded_change(workspace.repo, family, task)
        diffs = file_diffs(
            workspace.repo, write_snapshot(workspace.repo, change), with_binaries=with_binaries
        )
    patch = b"".join(each.patch for each in diffs)
    return Outcome(Diff(list(change), patch.decode(errors="surrogateescape")), about(task))


def show_diff(outcome: Outcome[Diff]) -> None:
    patch = outcome.result.diff
    if not patch:
        say("No file has changed.", err=True)
    elif not sys.stdout.isatty():
        # Byte for byte, so that it can be piped to `git apply`.
        click.echo(patch.encode(errors="surrogateescape"), nl=False)
    else:
        page_diff(patch)


@click.command("diff")
@task_argument()
@reports(show_diff, read_only=True)
def diff_command(task_id: str) -> Outcome[Diff]:
    """Show a task's change."""
    return diff(Workspace.here(), task_id, with_binaries=not (wants_json() or sys.stdout.isatty()))
