"""What a move of the checkout's HEAD does to the start of a mirrored task.

A commit only records what was on the disk already. A switch, merge, pull or reset changes the files, and
what it changes is not the task's work. The files tell the two apart, so no reflog is read.
"""

from rolemux.gitstore.changes import diff
from rolemux.gitstore.diffs import renames
from rolemux.gitstore.local_record import Line
from rolemux.gitstore.merging import merge
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import Found
from rolemux.gitstore.trees import TreeReader, edit_tree, tree_of
from rolemux.tasks.scope import Scope
from rolemux.tree.line import holds_some_work


def start_after_move(repo: Repository, line: Line, found: Found, staying: Scope) -> str:
    """The line's start, with all that the move has brought to the checkout since it was last mirrored.

    What the move did to further files in `staying` is the person's edit, and so stays in the change.
    """
    assert line.mirror
    mirrored, old, new = line.mirror.files, tree_of(repo, line.base), tree_of(repo, found.status.head)
    # A file that is as the task found it has had the work taken out, and nothing brought to it.
    on_disk = diff(repo, mirrored, found.tree).keys() & diff(repo, line.start, found.tree).keys()
    reached = {path: after for path, (_, after) in diff(repo, old, new).items() if path in on_disk}
    work = diff(repo, line.start, mirrored)
    reader, old_names = TreeReader(repo), renames(repo, work)
    renamed = {was: now for now, was in old_names.items()}
    for now, was in old_names.items():
        if reader.file(new, now):  # The rename is committed, so a file of the old name is another file.
            del renamed[was]
            if reached.get(was) and staying.covers(was):
                del reached[was]
    may_be_a_rename = any(path in work and after is None for path, after in reached.items())
    if not may_be_a_rename:
        reached = {path: after for path, after in reached.items() if path in work or not staying.covers(path)}
    # A file that is back is simply brought. A merge would follow it to where the person had moved it before.
    taken = {path for path in reached if reader.file(old, path) and not reader.file(line.start, path)}
    back = {path: reached[path] for path in taken if path not in work and reader.file(found.tree, path)}
    old, mirrored, began_with = (edit_tree(repo, tree, back) for tree in (old, mirrored, line.start))
    moved = edit_tree(repo, old, reached)
    # The checkout as it would be had nobody touched it but for the move. Work that was committed is in
    # both sides, and so does not count as brought.
    expected = merge(repo, old, moved, mirrored, adjoining=True)
    start = merge(repo, mirrored, expected.tree, began_with, adjoining=True)
    unclear = expected.conflicts.keys() | start.conflicts.keys()
    if not unclear:
        return start.tree
    # Markers follow a renamed file back to its old name.
    unclear.update(old_names[path] for path in expected.conflicts if path in old_names)
    plain = merge(repo, old, moved, began_with, adjoining=True)
    files = {}
    for path in unclear:
        began, draft, committed = (reader.file(tree, path) for tree in (line.start, mirrored, new))
        if holds_some_work(repo, began, draft, committed):
            files[path] = began  # The person edited a draft and committed it, so it all stays under review.
        elif path in plain.conflicts and path in renamed:
            files[path] = began  # The person's earlier edits are only on the disk, under the new name.
        elif path in plain.conflicts:
            files[path] = committed
        else:
            files[path] = reader.file(plain.tree, path)
    return edit_tree(repo, start.tree, files)
