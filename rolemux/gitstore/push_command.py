"""The `git push` that works for a branch, for a person to run."""

import os
import shlex

from rolemux.gitstore.git import run_git
from rolemux.gitstore.repository import Repository


def push_command(repo: Repository, branch: str | None) -> str | None:
    """For `branch`, or else the current one. None on a detached HEAD, or with no obvious remote."""
    current = _output(repo, "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
    name = branch or current
    if not name:
        return None
    if name == current and _output(repo, "config", f"branch.{name}.merge") == f"refs/heads/{name}":
        return "git push"
    remotes = _output(repo, "remote").splitlines()
    remote = _output(repo, "config", "remote.pushDefault") or (remotes[0] if len(remotes) == 1 else "origin")
    return shlex.join(["git", "push", "-u", remote, name]) if remote in remotes else None


def _output(repo: Repository, *arguments: str) -> str:
    return os.fsdecode(run_git(repo.root, *arguments).stdout).strip()
