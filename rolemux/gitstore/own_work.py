"""Finds a person's work in git's own data, where no snapshot of the files looks."""

from pathlib import Path

from rolemux.gitstore.git import git, nul_split, run_git
from rolemux.gitstore.keeping import SAVED
from rolemux.gitstore.repository import Repository

# How a reflog describes a move to a commit that existed already.
_MERE_MOVES = (b"", b"reset", b"checkout")
_COMMITS_TRIED = 50


def stray_commits(repo: Repository, git_dir: Path, base: str | None) -> list[str]:
    """The commits that were made in a worktree, and that no branch, tag or saved ref holds. Newest first.

    It reads only `git_dir`, so the worktree's folder may be gone. HEAD was put at `base` by RoleMux.
    """
    made = []
    if (log := git_dir / "logs" / "HEAD").exists():
        for line in log.read_bytes().splitlines():
            about, _, message = line.partition(b"\t")
            if message.partition(b":")[0] not in _MERE_MOVES:
                made.append(about.split()[1].decode())
    if base and (head := git_dir / "HEAD").exists() and not head.read_bytes().startswith(b"ref:"):
        made.append(head.read_text().strip())
    made = [each for each in dict.fromkeys(reversed(made)) if each != base and repo.commit_id(each)]
    if not made:
        return []
    held = ("--not", "--branches", "--tags", "--remotes", f"--glob={SAVED}*")
    stray = set(git(repo.root, "rev-list", *made, *held).decode().split())
    return [each for each in made if each in stray]


def commits_touching(repo: Repository, path: str, *, since: str | None) -> list[str]:
    """The first few commits after `since`, on any branch, that change a file."""
    tips = ("--ignore-missing", "HEAD", "--branches", *([f"^{since}"] if since else []))
    listing = git(repo.root, "--literal-pathspecs", "rev-list", "--reverse", *tips, "--", path)
    return listing.decode().split()[:_COMMITS_TRIED]


def has_own_commits(folder: Path, recorded: str | None) -> bool:
    """Whether a nested repository has commits that it did not fetch, apart from the `recorded` one."""
    own = ("--ignore-missing", "HEAD", "--branches", "refs/stash")
    done = run_git(folder, "rev-list", "-1", *own, "--not", "--remotes", *filter(None, [recorded]), "--")
    return bool(done.stdout or done.returncode)


def unwatched_files(folder: Path) -> set[str]:
    """The tracked files that are marked so that git overlooks their edits."""
    return {line[2:] for line in nul_split(git(folder, "ls-files", "-v", "-z")) if line[0] in "hSs"}
