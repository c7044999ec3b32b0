"""How a tree stands to the repository's default branch, whose files the project has accepted."""

from rolemux.gitstore.changes import diff
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.staging import uncommitted_paths

_REMOTES = "refs/remotes/origin/"
_USUAL_NAMES = ("main", "master", "trunk")


def default_tips(checkout: Repository) -> list[str]:
    """The default branch's commit here, then on `origin`. Where none has a usual name, HEAD stands for it."""
    named = checkout.lib.references.get(f"{_REMOTES}HEAD")
    target = str(named.target) if named else ""
    names = [target.removeprefix(_REMOTES)] if target.startswith(_REMOTES) else _USUAL_NAMES
    for name in names:
        tips = [checkout.commit_id(f"refs/heads/{name}"), checkout.commit_id(f"{_REMOTES}{name}")]
        if any(tips):
            return list(dict.fromkeys(filter(None, tips)))
    return list(filter(None, [checkout.commit_id("HEAD")]))


def paths_changed_since(tree: Repository, tip: str) -> list[str] | None:
    """What `tree` has changed, committed or not, since it left `tip`'s history. None if it shares none."""
    head = tree.commit_id("HEAD")
    shared = head and tree.merge_base(head, tip)
    if not (head and shared):
        return None
    return [*diff(tree, tree.tree_id(shared), tree.tree_id(head)), *uncommitted_paths(tree)]
