"""`diff`: a task's change."""

import sys
from collections.abc import Sequence

import click
from msgspec import Struct, field

from rolemux.commands.chosen_files import files_named, with_both_names
from rolemux.commands.terminal.options import task_argument
from rolemux.commands.terminal.output import reports, wants_json
from rolemux.commands.terminal.printing import page_diff, say
from rolemux.engine.gate_report import file_rows
from rolemux.gitstore.changes import Change, write_snapshot
from rolemux.gitstore.diffs import file_diffs
from rolemux.gitstore.task_store import reading_objects
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.standing import about
from rolemux.tasks.task import Task
from rolemux.text import counted, listed
from rolemux.tree.recorded import recorded_change
from rolemux.tree.to_commit import is_still_to_commit
from rolemux.tree.view import view
from rolemux.workspace.workspace import Workspace

_PATHS = "rolemux.diff.paths"


class ChangedFile(Struct, frozen=True):
    path: str
    status: str
    """git's letter."""
    added: int
    removed: int


class Diff(Struct, frozen=True):
    changed_files: list[str]
    diff: str
    """The patch. Empty if only the names or the counts were asked for."""


class DiffStat(Diff, frozen=True):
    files: list[ChangedFile]
    rows: list[str] = field(name="_rows")
    """The same, aligned for a person."""


def diff(
    workspace: Workspace,
    task_id: str,
    paths: Sequence[str] = (),
    *,
    stat: bool = False,
    name_only: bool = False,
    with_binaries: bool = False,
) -> Outcome[Diff]:
    """The change with the person's edits, for as long as those can join it; otherwise as it was recorded."""
    repo, family = workspace.repo, workspace.family(task_id)
    task = family.member(task_id)
    with repo.only_looking(), reading_objects(task_id):
        change, advisories = _present_change(workspace, family, task)
        if paths:
            named = [path for typed in paths for path in files_named(workspace, task, change, typed)]
            change = {path: change[path] for path in with_both_names(workspace, change, named)}
        if name_only:
            return Outcome(Diff(list(change), ""), about(task)).advising(*advisories)
        diffs = file_diffs(repo, write_snapshot(repo, change), with_binaries=with_binaries and not stat)
    result: Diff
    if stat:
        files = [ChangedFile(each.path, each.status, each.added, each.removed) for each in diffs]
        result = DiffStat(list(change), "", files, file_rows(diffs))
    else:
        result = Diff(list(change), b"".join(each.patch for each in diffs).decode(errors="surrogateescape"))
    return Outcome(result, about(task)).advising(*advisories)


def _present_change(workspace: Workspace, family: Family, task: Task) -> tuple[Change, list[Advisory]]:
    if task.is_plan and family.integration:
        task = family.integration
    recorded = recorded_change(workspace.repo, family, task)
    if task.phase in ("implementing", "code_review") and task.work.baseline_fixed:
        return view(workspace, task).change, []
    if task.phase != "code_approval" and not is_still_to_commit(workspace, task):
        return recorded, []
    files = view(workspace, task)
    if not files.edited:
        return recorded, []
    message = f"This shows the files as they are now. Changed since the gate: {listed(files.edited, 50)}"
    return files.change, [Advisory("HAND_EDITS", message)]


def show_diff(outcome: Outcome[Diff]) -> None:
    result = outcome.result
    if not result.changed_files:
        say("No file has changed.", err=True)
    elif isinstance(result, DiffStat):
        added, removed = sum(each.added for each in result.files), sum(each.removed for each in result.files)
        say("\n".join([*result.rows, f"{counted(len(result.files), 'file')}, +{added} -{removed}"]))
    elif not result.diff:
        say("\n".join(path.replace("\n", "\\n") for path in result.changed_files))
    elif not sys.stdout.isatty():
        # Byte for byte, so that it can be piped to `git apply`.
        click.echo(result.diff.encode(errors="surrogateescape"), nl=False)
    else:
        page_diff(result.diff)


class _WithPaths(click.Command):
    """Takes the words after `--` as paths, as git does, and any with a dot or a slash, which no id has."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        files = [word for word in args[:end] if "." in word or "/" in word]
        ctx.meta[_PATHS] = [*files, *args[end + 1 :]]
        return super().parse_args(ctx, [word for word in args[:end] if word not in files])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PATH...]"]


@click.command("diff", cls=_WithPaths)
@task_argument()
@click.option("--stat", is_flag=True, help="Only each file's counts of lines.")
@click.option("--name-only", is_flag=True, help="Only the files' paths.")
@reports(show_diff, read_only=True)
def diff_command(task_id: str, stat: bool, name_only: bool) -> Outcome[Diff]:
    """Show a task's change, with your own edits."""
    paths = click.get_current_context().meta[_PATHS]
    is_piped = not (wants_json() or sys.stdout.isatty())
    return diff(Workspace.here(), task_id, paths, stat=stat, name_only=name_only, with_binaries=is_piped)
