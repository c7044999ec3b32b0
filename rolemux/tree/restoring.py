"""Makes a task's line: a new one, or one from the change that its record holds."""

from collections.abc import Container
from contextlib import suppress

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.changes import Change, afters, befores, read_change, reverse
from rolemux.gitstore.finished import survey
from rolemux.gitstore.local_record import Line, Mirror, Worktree
from rolemux.gitstore.merging import Merged, carry
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import read_status, snapshot
from rolemux.gitstore.trees import SUBMODULE, TreeReader, edit_tree, tree_of, versions_in
from rolemux.outcome import Paths
from rolemux.tasks.family import Family
from rolemux.tasks.seen_files import edited_between_turns
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.tree.line import add_commit
from rolemux.tree.others_code import inherits_others_base
from rolemux.tree.recorded import landed_through, recorded_change
from rolemux.tree.untracked_secrets import code_with_keys, secrets_among
from rolemux.workspace.workspace import Workspace


def mirrored_line(checkout: Workspace, name: str, changed: Container[str] = ()) -> Line:
    """A line that starts from the checkout as it is, uncommitted edits included.

    Untracked secrets stay out, apart from the paths that the task has `changed` already.
    """
    repo = checkout.repo
    status = read_status(repo, repo.root)
    head = tree_of(repo, status.head)
    reader = TreeReader(repo)
    new = [path for path in status.untracked if path not in changed and not reader.file(head, path)]
    secrets = secrets_among(repo.root, new)
    if with_keys := code_with_keys(repo.root, secrets):
        secrets -= with_keys & _changed_by_open_tasks(checkout)
    found = snapshot(repo, repo.root, status, head, start=head, skip=lambda path: path in secrets)
    left_out = tuple(sorted({*found.too_large, *secrets}))
    line = Line(
        checkout=str(repo.root),
        began_on=status.head,
        base=status.head,
        worktree=Worktree(name),
        mirror=Mirror(repo.checkout_name, status.branch, found.tree, left_out=left_out),
    )
    return _starting_from(repo, line, found.tree)


def _changed_by_open_tasks(checkout: Workspace) -> set[str]:
    """A key in one of these has been before a model already, and is most likely a test's."""
    tasks, paths = survey(checkout.repo), set[str]()
    for name in {*tasks.unfinished, *tasks.approved}:
        with suppress(RoleMuxError):
            paths.update(checkout.tasks.load(name).work.changed_files)
    return paths


def worktree_line(workspace: Workspace, task: Task, name: str, commit: str) -> Line:
    """A line that starts from a commit, and from the change of any task that this one is stacked on."""
    line = Line(
        checkout=str(workspace.checkout.repo.root),
        began_on=commit,
        base=commit,
        worktree=Worktree(name),
        on_others_code=inherits_others_base(workspace, task, commit),
    )
    return _starting_from(workspace.repo, line, ground_of(workspace, task, commit))


def ground_of(workspace: Workspace, task: Task, commit: str) -> str:
    """The tree on which a `--worktree` task stands when its base is `commit`."""
    repo, name = workspace.repo, task.work.stacked_on
    if name is None or not workspace.tasks.tip(name):
        return repo.tree_id(commit)
    beneath = workspace.family(name)
    if landed_through(workspace, beneath, commit):
        return repo.tree_id(commit)
    change = recorded_change(repo, beneath, beneath.root)
    merged = carry(repo, change, ground_of(workspace, beneath.root, commit), history=commit, adjoining=True)
    if merged.conflicts:
        message = (
            f"{task.id} builds on {name}, whose change conflicts with {commit[:12]} in "
            f"{listed(merged.conflicts, 50)}. Rebase or commit {name} first."
        )
        raise RoleMuxError("CONFLICT", message, result=Paths(list(merged.conflicts)))
    return merged.tree


def for_review(repo: Repository, line: Line, since: str | None) -> Line:
    """Measures the files of a new line from the commit `since`, so that they are the person's change."""
    files = repo.tree_id(line.tip)
    line = _starting_from(repo, replace(line, began_on=since, tip=""), tree_of(repo, since))
    line = add_commit(repo, line, tree_of(repo, line.base), "person")
    return add_commit(repo, line, files, "person")


def _starting_from(repo: Repository, line: Line, tree: str) -> Line:
    return add_commit(repo, replace(line, first=tree, start=tree), tree, "git")


def with_recorded_change(repo: Repository, line: Line, family: Family) -> tuple[Line, Merged]:
    """Makes the family's recorded change to the line's start, each file under the name of its author."""
    change = recorded_change(repo, family, family.root)
    merged = carry(repo, change, line.start, history=line.base, adjoining=True)
    shares = edited_between_turns(family.authors)
    theirs = [path for path in change if shares.get(path) == "all" or family.root.is_review]
    with_mixed = edit_tree(repo, merged.tree, versions_in(repo, line.start, theirs))
    tasks_part = edit_tree(repo, with_mixed, versions_in(repo, line.start, shares.keys() & change.keys()))
    line = add_commit(repo, add_commit(repo, line, line.start, "git"), tasks_part, "implementer")
    line = add_commit(repo, add_commit(repo, line, with_mixed, "unknown"), merged.tree, "person")
    starts = {}
    for unit in family.started_units:
        starts[unit.id] = _without(repo, merged.tree, read_change(repo, unit.work.snapshot))
    return replace(line, unit_starts=starts), merged


def _without(repo: Repository, tree: str, change: Change) -> str:
    undone = carry(repo, reverse(change), tree, adjoining=True)
    return edit_tree(
        repo, undone.tree, {path: change[path][0] for path in undone.conflicts if path in change}
    )


def restore_line(workspace: Workspace, family: Family, stub: Line, units: list[Line]) -> Line:
    """Builds a line again from the record: one that was migrated, or that git has collected a part of.

    The folder that held the task's files is taken to hold the recorded change, so that whatever differs is
    then found as the person's edit. `units` are the migrated lines of a plan's units.
    """
    repo, change = workspace.repo, recorded_change(workspace.repo, family, family.root)
    began_on = next((each.began_on for each in (stub, *units) if each.began_on), None)
    base = stub.base or began_on
    if base and base not in repo.lib and stub.mirror:
        base = began_on = repo.commit_id("HEAD")
    uncommitted = {}
    for each in reversed([stub, *units]):
        for path, entry in each.uncommitted.items():
            if entry is None or entry.mode == SUBMODULE or entry.id in repo.lib:
                uncommitted[path] = entry
    if family.root.is_review:
        start = tree_of(repo, began_on if began_on in repo.lib else base) if began_on else tree_of(repo, None)
    elif stub.mirror or base is None:
        start = edit_tree(repo, tree_of(repo, base), uncommitted)
    else:
        start = ground_of(workspace, family.root, base)
    if stub.mirror:
        start = edit_tree(repo, start, befores(change))
    line = _starting_from(repo, replace(stub, began_on=began_on, base=base, tip="", uncommitted={}), start)
    if family.root.is_review:
        line = add_commit(repo, line, tree_of(repo, base), "person")
    line, _ = with_recorded_change(repo, line, family)
    files = repo.tree_id(line.tip)
    if line.undone and line.undone.before not in repo.lib:
        line = replace(line, undone=None)
    if line.mirror:
        return replace(line, mirror=replace(line.mirror, files=files))
    written = {path: sides for path, sides in line.worktree.set_up.items() if path not in change}
    originals = versions_in(repo, start, written)
    set_up = {path: (originals[path], entry) for path, entry in afters(written).items()}
    is_built = line.worktree.stage == "ready"
    worktree = replace(line.worktree, files=files if is_built else start, set_up=set_up)
    return replace(line, worktree=worktree)


def ground_for_checks(workspace: Workspace, family: Family, commit: str) -> str:
    """`commit`, or for a stacked task a private commit on top of it that has the change beneath."""
    ground = ground_of(workspace, family.root, commit)
    if ground == workspace.repo.tree_id(commit):
        return commit
    return refs.write_commit(workspace.repo, ground, "The change beneath", [commit])
