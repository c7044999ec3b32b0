"""refs/rolemux-saved/ID: the files that a command has overwritten or removed. `prune` leaves them."""

from rolemux.gitstore import refs
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import Files, write_tree

SAVED = "refs/rolemux-saved/"


def save_files(repo: Repository, task_id: str, files: Files, subject: str) -> str:
    """Returns the ref, whose history holds what was saved earlier."""
    name = SAVED + task_id
    with refs.writing(repo):
        tip = refs.target(repo, name)
        commit = refs.write_commit(repo, write_tree(repo, files).id, subject, [tip] if tip else [])
        refs.swap(repo, name, tip, commit)
    return name
