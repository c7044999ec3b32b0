"""The states of formats 1 and 2 in a task's history, each of which embeds the files as they then were."""

from collections.abc import Iterator

from pygit2 import Commit
from pygit2.enums import ObjectType, SortMode

from rolemux.gitstore import refs
from rolemux.gitstore.keeping import keep_private
from rolemux.gitstore.remotes import Content, contents
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.shared_refs import move
from rolemux.gitstore.task_files import hold_files, needed_snapshot
from rolemux.gitstore.task_format import embeds_files, read_record, read_task, snapshot_trees, write_task
from rolemux.gitstore.trees import write_object
from rolemux.tasks.task import Task


def embedding_states(repo: Repository, task_id: str, tip: str, since: str | None) -> list[Task]:
    """The states up to `tip` that embed files, without those that `since` reaches."""
    commits = (str(commit.id) for commit in _oldest_first(repo, tip, since))
    return [read_record(repo, task_id, commit) for commit in commits if embeds_files(repo, commit)]


def embedded_drafts(repo: Repository, task_id: str, tip: str, since: str | None) -> set[Content]:
    """The files that those states embed, and that the state at `tip` does not need."""
    trees: set[str] = set()
    for state in embedding_states(repo, task_id, tip, since):
        trees.update(snapshot_trees(state).values())
    drafts = contents(repo, trees)
    if needed := needed_snapshot(read_record(repo, task_id, tip)):
        drafts -= contents(repo, (needed.before, needed.after))
    return drafts


def store_again(repo: Repository, task_id: str, tip: str, since: str | None) -> str:
    """Rewrites those states in today's format, which embeds no file, and returns the task's new tip.

    Each keeps its subject and its time. The old history stays in this clone, among the task's drafts.
    """
    with refs.writing(repo):
        new_ids: dict[str, str] = {}
        for commit in _oldest_first(repo, tip, since):
            old_id, tree = str(commit.id), str(commit.tree_id)
            if embeds_files(repo, old_id):
                tree = write_task(repo, read_record(repo, task_id, old_id))
            parents = [new_ids.get(str(parent), str(parent)) for parent in commit.parent_ids]
            text = repo.lib.create_commit_string(
                commit.author, commit.committer, commit.message, tree, [*parents]
            )
            new_ids[old_id] = write_object(repo, ObjectType.COMMIT, str(text).encode())
        keep_private(repo, task_id, [tip], ())
        hold_files(repo, read_task(repo, task_id, tip))
        move(repo, refs.TASKS + task_id, tip, new_ids[tip])
        return new_ids[tip]


def _oldest_first(repo: Repository, tip: str, since: str | None) -> Iterator[Commit]:
    walk = repo.lib.walk(tip, SortMode.TOPOLOGICAL | SortMode.REVERSE)
    if since:
        walk.hide(since)
    return iter(walk)
