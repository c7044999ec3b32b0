"""Where a remote points."""

import os

from rolemux.gitstore.git import run_git
from rolemux.gitstore.repository import Repository


def remote_urls(repo: Repository, remote: str) -> list[str]:
    """Where a push goes, then the URL as it is written before any `insteadOf`; empty for no such remote."""
    asked = (("remote", "get-url", "--push", remote), ("config", "--get", f"remote.{remote}.url"))
    answers = (os.fsdecode(run_git(repo.root, *arguments).stdout).strip() for arguments in asked)
    return list(dict.fromkeys(filter(None, answers)))
