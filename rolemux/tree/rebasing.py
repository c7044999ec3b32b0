"""Moves a task's line onto another commit."""

import shlex
from collections.abc import Collection

from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change, afters, diff
from rolemux.gitstore.committing import require_git_at_rest
from rolemux.gitstore.merging import carry
from rolemux.gitstore.trees import edit_tree, versions_in
from rolemux.outcome import Paths
from rolemux.text import listed
from rolemux.tree.others_code import is_others_base
from rolemux.tree.persons_work import save_versions, written_by_the_person
from rolemux.tree.restoring import ground_of
from rolemux.tree.sync import Sync


def move_onto(sync: Sync, commit: str) -> None:
    """Moves the line onto `commit`, with markers where it conflicts. A mirrored one follows the checkout."""
    if sync.line.mirror:
        require_git_at_rest(sync.checkout.repo)
        sync.take_both(resolve=True)
        sync.bring_back(sync.set_aside.kept)
        sync.write_checkout()
        return
    repo, line = sync.repo, sync.line
    ground = ground_of(sync.checkout, sync.family.root, commit)
    if (commit, ground) == (line.base, line.start):
        return
    sync.take_worktree()
    sync.bring_back(sync.set_aside.kept)
    # Edits from before the implementer began are no part of the change, but move with the rest.
    old_ground = sync.line.first
    early = diff(repo, old_ground, sync.line.start)
    start = carry(repo, early, ground, history=commit)
    own = diff(repo, old_ground, sync.tip)
    merged = sync.move_start(start.tree, adjoining=False)
    outside = [path for path in {*merged.conflicts, *start.conflicts} if not sync.scope.covers(path)]
    below = [path for path in own if any(path.startswith(f"{name}/") for name in merged.displaced)]
    in_the_way = [path for path in (*outside, *below) if not sync.scope.covers(path)]
    _require_none_of_the_persons(sync, own, [*in_the_way, *start.conflicts])
    if paths := merged.displaced:
        message = (
            f"Of {sync.owner} and {commit[:12]}, one has a file and the other a folder at "
            f"{listed(paths, 50)}, so nothing was changed. Rename one of the two, and rebase again."
        )
        raise RoleMuxError("CONFLICT", message, result=Paths(paths))
    sync.commit(edit_tree(repo, merged.tree, versions_in(repo, start.tree, outside)), "git")
    conflicts = {path: count for path, count in merged.conflicts.items() if path not in outside}
    sync.line = replace(
        sync.line, base=commit, began_on=commit, first=ground, conflicts=line.conflicts | conflicts
    )
    sync.line = replace(sync.line, on_others_code=is_others_base(sync.checkout, sync.family.root, commit))
    if sync.line.worktree.stage == "ready":
        sync.note_worktree(stage="stale")


def _require_none_of_the_persons(sync: Sync, own: Change, paths: Collection[str]) -> None:
    if edited := written_by_the_person(sync, {path: own[path] for path in paths if path in own}):
        versions = afters({path: own[path] for path in edited})
        saved = " ".join(advisory.message for advisory in save_versions(sync, versions, "Your work"))
        message = (
            f"Your edits in {sync.folder} are no part of the change, and conflict with the new base, so "
            f"nothing was changed: {listed(edited, 50)}. Take them out with "
            f"`{_taking_out(sync, own, edited)}`, and rebase again. {saved}"
        ).strip()
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(edited))


def _taking_out(sync: Sync, own: Change, paths: list[str]) -> str:
    """The shell command that makes these files of the worktree what its base has."""
    commands = []
    if old := [path for path in paths if own[path][0]]:
        git = ["git", "-C", str(sync.folder), "--literal-pathspecs"]
        commands.append([*git, "restore", f"--source={sync.line.base!s:.12}", "--", *old])
    if new := [path for path in paths if not own[path][0]]:
        commands.append(["rm", *(str(sync.folder / path) for path in new)])
    return " && ".join(map(shlex.join, commands))
