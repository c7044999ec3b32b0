"""What other tasks have put into the checkout that a mirrored task shares with them.

None of it is an edit of the person's, so none of it may join this task's change.
"""

from rolemux.gitstore.changes import diff
from rolemux.gitstore.finished import survey
from rolemux.gitstore.local_record import Line, read_local
from rolemux.gitstore.notes import note_reader
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.revisions import commits_beyond
from rolemux.gitstore.trees import Versions
from rolemux.tree.line import is_readable, shares_of_others


def work_of_other_tasks(repo: Repository, owner: str, line: Line, files: Versions) -> set[str]:
    """Those of the checkout's `files` that are exactly as another open task has mirrored them."""
    assert line.mirror
    tasks = survey(repo)
    if owner in tasks.followed_by:  # Its follow-up carries the same change on.
        return set()
    found: set[str] = set()
    for name in {*tasks.unfinished, *tasks.approved} - {owner}:
        other = read_local(repo, name).line
        if not (other and other.mirror and other.mirror.checkout == line.mirror.checkout):
            continue
        may_be_committed = name in tasks.approved and other.base != line.base
        if may_be_committed or not is_readable(repo, other):
            continue
        change = diff(repo, other.start, repo.tree_id(other.tip))
        shown = {path: sides for path, sides in change.items() if path in files and files[path] == sides[1]}
        shares = shares_of_others(repo, other, shown) if shown else {}
        found.update(path for path in shown if shares.get(path) != "all")
    return found


def are_commits_of_tasks(repo: Repository, since: str | None, head: str | None) -> bool:
    """Whether each commit after `since` records an approval, and so is no work of the person's own."""
    if not (since and head):
        return False
    return all(map(note_reader(repo), commits_beyond(repo, head, [since])))
