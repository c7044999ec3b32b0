"""The states of formats 1 and 2 in a task's history, each of which embeds the files as they then were."""

from collections.abc import Iterator

from pygit2 import Commit
from pygit2.enums import SortMode

from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_format import embeds_files, read_record
from rolemux.tasks.task import Task


def embedding_states(repo: Repository, task_id: str, tip: str, since: str | None) -> list[Task]:
    """The states up to `tip` that embed files, without those that `since` reaches."""
    commits = (str(commit.id) for commit in _oldest_first(repo, tip, since))
    return [read_record(repo, task_id, commit) for commit in commits if embeds_files(repo, commit)]


def _oldest_first(repo: Repository, tip: str, since: str | None) -> Iterator[Commit]:
    walk = repo.lib.walk(tip, SortMode.TOPOLOGICAL | SortMode.REVERSE)
    if since:
        walk.hide(since)
    return iter(walk)
