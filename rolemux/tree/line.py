"""A task's line of commits: adding to it, looking up who wrote a file, and storing it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from msgspec.structs import replace

from rolemux.gitstore import refs
from rolemux.gitstore.changes import Change, befores, diff
from rolemux.gitstore.checkout import is_submodule
from rolemux.gitstore.commits import read_commit
from rolemux.gitstore.diffs import renames
from rolemux.gitstore.keeping import keep_private
from rolemux.gitstore.lines import added_and_removed, lines_of
from rolemux.gitstore.local_record import Line, update_local
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import EMPTY_TREE, Entry, TreeReader, is_too_large_to_diff, tree_of, versions_in
from rolemux.tasks.task import Share

# Who made a commit of a line. "git" is a move to another base, and "unknown" is for lines whose writers
# cannot be told apart, as around a kill.
Author = Literal["person", "implementer", "generator", "check", "git", "unknown"]
TASKS_OWN = ("implementer", "generator")


class Commit(NamedTuple):
    author: str
    change: Change


def add_commit(repo: Repository, line: Line, tree: str, author: Author) -> Line:
    if line.tip and repo.tree_id(line.tip) == tree:
        return line
    parents = [line.tip] if line.tip else []
    return replace(line, tip=refs.write_commit(repo, tree, f"Changes by {author}", parents, author=author))


def history(repo: Repository, line: Line) -> Iterator[Commit]:
    """The line's commits, the newest first. It ends early if git has collected an old base."""
    commit = read_commit(repo, line.tip)
    with suppress(KeyError):
        while commit.parents:
            change = diff(repo, repo.tree_id(commit.parents[0]), repo.tree_id(commit.id))
            yield Commit(commit.author_email.partition("@")[0], change)
            commit = read_commit(repo, commit.parents[0])


def authors_of(repo: Repository, line: Line, change: Change) -> dict[str, set[str]]:
    """Who has written each changed file since it was last as the change found it."""
    return {path: authors - {"git"} for path, authors in _writers_of(repo, line, change).items()}


def _writers_of(repo: Repository, line: Line, change: Change) -> dict[str, set[str]]:
    """A file is followed to its earlier names, so that no rename hides who wrote its lines."""
    authors: dict[str, set[str]] = {path: set() for path in change}
    # For each path, its name so far back, and the version at which its history ends.
    trails = {path: (path, before) for path, before in befores(change).items()}
    for commit in history(repo, line):
        if not trails:
            break
        touched = {path: trail for path, trail in trails.items() if trail[0] in commit.change}
        moved = _renames_of_drafts(repo, line, commit.change) if touched else {}
        for path, (name, first) in touched.items():
            authors[path].add(commit.author)
            if name in moved:
                trails[path] = moved[name], TreeReader(repo).file(line.start, moved[name])
            elif commit.change[name][0] == first:
                del trails[path]
    return authors


def _renames_of_drafts(repo: Repository, line: Line, change: Change) -> dict[str, str]:
    """The old name of each file that `change` moves, unless it was still as the line's start has it."""
    added = {path: sides for path, sides in change.items() if sides[0] is None}
    deleted = {path: sides for path, sides in change.items() if sides[1] is None}
    starts = versions_in(repo, line.start, deleted) if added else {}
    drafts = {path: deleted[path] for path, entry in starts.items() if entry != deleted[path][0]}
    return renames(repo, added | drafts)


def shares_of_others(repo: Repository, line: Line, change: Change) -> dict[str, Share]:
    """The changed files in which somebody other than the task had a hand, and whether that is all of it."""
    shares: dict[str, Share] = {}
    writers = _writers_of(repo, line, change)
    # What git merges in is on both sides of the diff, unless it followed a rename that is one no more.
    copies = {path for path, authors in writers.items() if "git" in authors and change[path][0] is None}
    if copies:
        copies -= renames(repo, change).keys()
    for path, authors in writers.items():
        if authors - {"git"} == {"person"}:
            shares[path] = "all"
        elif authors.difference(TASKS_OWN, ["git"]) or path in copies:
            shares[path] = "part"
    return shares


def drafts_of(repo: Repository, line: Line) -> dict[str, list[Entry | None]]:
    """Every version that the line's authors have made of each file, but for the person's before its start."""
    drafts: dict[str, list[Entry | None]] = {}
    reader, at_the_start = TreeReader(repo), set()
    for commit in history(repo, line):
        for path, (_, after) in commit.change.items():
            if commit.author != "git" and not (commit.author == "person" and path in at_the_start):
                drafts.setdefault(path, []).append(after)
            if after == reader.file(line.start, path):
                at_the_start.add(path)
    return drafts


def persons_losses(repo: Repository, line: Line, change: Change) -> dict[str, Entry]:
    """The old versions in `change` that lose an uncommitted line, and in which the person had a hand."""
    committed = versions_in(repo, tree_of(repo, line.base), change)
    losses = {}
    for path, (before, after) in change.items():
        if before is None or before == committed[path] or is_submodule(before):
            continue
        if lines_of(repo, before) - lines_of(repo, after) - lines_of(repo, committed[path]):
            losses[path] = before
    if not losses:
        return {}
    start = versions_in(repo, line.start, losses)
    persons = {path for path in losses if line.mirror and start[path] != committed[path]}
    known = {path for path in losses if losses[path] == start[path]}
    for commit in history(repo, line):
        for path in losses.keys() & commit.change.keys():
            if commit.author in ("person", "unknown"):
                persons.add(path)
            elif commit.change[path][1] == losses[path]:
                known.add(path)
    return {path: entry for path, entry in losses.items() if path in persons or path not in known}


def holds_some_work(repo: Repository, before: Entry | None, after: Entry | None, found: Entry | None) -> bool:
    """Whether the file `found` has any of what came between `before` and `after`."""
    if found in (before, after) or is_too_large_to_diff(repo, before, after, found):
        return found == after != before
    added, _ = added_and_removed(repo, [(before, after)])
    gained = lines_of(repo, found) - lines_of(repo, before)
    return any(map(is_telling, added & gained))


def is_telling(text: bytes) -> bool:
    """A blank line or a lone bracket could come from anybody."""
    return bool(text.strip(b" \t{}()[];,"))


def committed_paths(repo: Repository, change: Change, commit: str | None) -> list[str]:
    """The files of `change` of which that commit holds some of the work."""
    reader, tree = TreeReader(repo), tree_of(repo, commit)
    return [path for path, sides in change.items() if holds_some_work(repo, *sides, reader.file(tree, path))]


def is_readable(repo: Repository, line: Line) -> bool:
    """False for a line that has yet to be restored, or that git has collected a part of."""
    needed = [line.tip, line.start, line.base or line.tip]
    return bool(line.tip) and all(each == EMPTY_TREE or each in repo.lib for each in needed)


def save_line(repo: Repository, owner: str, line: Line, stored: Line | None) -> None:
    """`stored` is the line as this task last saved it, whose objects are safe already."""
    if line != stored:
        keep_line(repo, owner, line, stored)
        update_local(repo, owner, lambda old: replace(old, line=line))


def keep_line(repo: Repository, owner: str, line: Line, stored: Line | None = None) -> None:
    kept = _objects(repo, stored) if stored and is_readable(repo, stored) else set()
    for commit in filter(None, [line.began_on, line.base if line.mirror else None]):
        if commit in repo.lib:
            kept.update([commit, repo.tree_id(commit)])
    wanted = _objects(repo, line) - kept
    if wanted:
        keep_private(repo, owner, wanted, kept)


def _objects(repo: Repository, line: Line) -> set[str]:
    named = {line.tip, line.base, line.first, line.start, line.worktree.files, *line.unit_starts.values()}
    named.add(repo.tree_id(line.tip))
    if line.mirror:
        named.add(line.mirror.files)
    if line.undone:
        named.update([line.undone.before, line.undone.after])
    return {each for each in named if each and each != EMPTY_TREE and each in repo.lib}
