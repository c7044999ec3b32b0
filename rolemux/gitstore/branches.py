"""A new branch for a commit."""

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.git import git, run_git
from rolemux.gitstore.repository import Repository

_HEADS = "refs/heads/"


def branch_tip(repo: Repository, name: str) -> str | None:
    """Refuses a name that no branch can have."""
    is_valid = run_git(repo.root, "check-ref-format", _HEADS + name).returncode == 0
    if not is_valid or name.startswith("-") or name in ("HEAD", "@"):
        raise RoleMuxError("USAGE", f"{name[:100]!r} cannot name a branch. Choose one such as fix/banner.")
    return refs.target(repo, _HEADS + name) if name in refs.names_under(repo, _HEADS) else None


def require_free_branch(repo: Repository, name: str) -> None:
    for other in refs.names_under(repo, _HEADS):
        if f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/"):
            raise RoleMuxError("BRANCH_EXISTS", f"The branch {other} exists. Choose another name.")


def create_branch(repo: Repository, name: str, commit: str) -> None:
    git(repo.root, "branch", "--no-track", "--", name, commit)
