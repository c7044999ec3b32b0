"""The commits of a range, and what each one changes."""

from typing import NamedTuple

import pygit2

from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import Change
from rolemux.gitstore.git import git, nul_split, run_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import EMPTY_TREE, TreeReader, differences

# `git replace` could make a commit look like another one.
AS_STORED = {"GIT_NO_REPLACE_OBJECTS": "1"}
_MOST_COMMITS_FOR_SUBJECTS = 200


class Commit(NamedTuple):
    id: str
    subject: str
    parents: list[str]
    author_email: str
    time: int


def read_commit(repo: Repository, commit_id: str) -> Commit:
    """From the raw object, which still names the parents that a shallow clone lacks."""
    stored = repo.lib[commit_id].peel(pygit2.Commit)
    header, _, message = stored.read_raw().partition(b"\n\n")
    parents = [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]
    subject = message.partition(b"\n")[0].decode(errors="replace")
    email = stored.author.raw_email.decode(errors="replace")
    return Commit(commit_id, subject, parents, email, stored.commit_time)


def recent_subjects(repo: Repository, most: int) -> list[str]:
    """Those of the latest commits behind HEAD that people wrote: no merges, and none of a bot's."""
    subjects: list[str] = []
    commit_id = repo.commit_id("HEAD")
    for _ in range(_MOST_COMMITS_FOR_SUBJECTS):
        if not commit_id or commit_id not in repo.lib or len(subjects) == most:
            break
        commit = read_commit(repo, commit_id)
        is_a_bots = repo.lib[commit_id].peel(pygit2.Commit).author.raw_name.endswith(b"[bot]")
        subjects += [] if is_a_bots or len(commit.parents) > 1 else [commit.subject]
        commit_id = commit.parents[-1] if commit.parents else None
    return subjects


def is_ancestor(repo: Repository, commit_id: str, of: str | None) -> bool:
    return of is not None and commit_id in repo.lib and repo.merge_base(commit_id, of) == commit_id


def default_range(repo: Repository) -> str:
    """What has not reached the upstream, or else origin's default branch; failing that, HEAD alone."""
    for base in ("@{upstream}", "origin/HEAD"):
        if found := _resolved(repo, base):
            return "HEAD" if is_ancestor(repo, repo.commit_id("HEAD") or found, found) else f"{base}..HEAD"
    return "HEAD"


def commits_in(repo: Repository, revisions: str) -> list[Commit]:
    """The oldest first. One revision stands for that commit, and for all that it merges."""
    asked = [revisions]
    if single := _resolved(repo, revisions):
        asked = [single, *(f"^{each}" for each in _whole(repo, read_commit(repo, single)).parents[:1])]
    walk = ("rev-list", "--topo-order", "--reverse", "--end-of-options", *asked, "--")
    done = run_git(repo.root, *walk, env=AS_STORED)
    if done.returncode:
        if (repo.common_dir / "shallow").exists():
            raise _shallow(repr(revisions[:100]))
        message = (
            f"{revisions[:100]!r} names no commits. Give one commit, or a range such as origin/main..HEAD."
        )
        raise RoleMuxError("USAGE", message)
    return [_whole(repo, read_commit(repo, each)) for each in done.stdout.decode().split()]


def range_base(repo: Repository, revisions: str) -> str | None:
    """The commit that a range leaves out: OLD of OLD..NEW, or the first parent of a single commit."""
    if single := _resolved(repo, revisions):
        return next(iter(read_commit(repo, single).parents), None)
    named = git(repo.root, "rev-parse", "--revs-only", "--end-of-options", revisions, env=AS_STORED).decode()
    return next((repo.commit_id(each[1:]) for each in named.split() if each.startswith("^")), None)


def root_commit(repo: Repository, tip: str) -> str:
    """By first parents only, so that merging in another repository's history changes nothing."""
    walk = ("rev-list", "--first-parent", "--max-parents=0", tip, "--")
    root = read_commit(repo, git(repo.root, *walk, env=AS_STORED).decode().strip())
    if root.parents:
        raise _shallow("which repository this is")
    return root.id


def own_change(repo: Repository, commit: Commit) -> Change:
    """Against the first parent. Of a merge, only the files that git's own merge would not have given."""
    first = commit.parents[0] if commit.parents else EMPTY_TREE
    if len(commit.parents) != 2:
        return {path: (old, new) for path, old, new in differences(repo, first, commit.id)}
    if (repo.common_dir / "shallow").exists() and not repo.merge_base(*commit.parents):
        raise _shallow(f"the merge {commit.id[:12]}")
    merging = (
        "merge-tree",
        "--write-tree",
        "--allow-unrelated-histories",
        "--name-only",
        "--no-messages",
        "-z",
    )
    # It exits 1 on a conflict. Without any output it failed, and the second call says why.
    output = run_git(repo.root, *merging, *commit.parents, env=AS_STORED).stdout
    tree, *conflicts = nul_split(output or git(repo.root, *merging, *commit.parents, env=AS_STORED))
    by_hand = {*conflicts, *(path for path, _, _ in differences(repo, tree, commit.id))}
    reader = TreeReader(repo)
    return {path: (reader.file(first, path), reader.file(commit.id, path)) for path in sorted(by_hand)}


def _resolved(repo: Repository, revision: str) -> str | None:
    done = run_git(repo.root, "rev-parse", "--verify", "--quiet", "--end-of-options", revision)
    return None if done.returncode else repo.commit_id(done.stdout.decode().strip())


def _whole(repo: Repository, commit: Commit) -> Commit:
    boundary = repo.common_dir / "shallow"
    if commit.parents and boundary.exists() and commit.id in boundary.read_text():
        raise _shallow(commit.id[:12])
    return commit


def _shallow(what: str) -> RoleMuxError:
    return RoleMuxError(
        "SHALLOW",
        f"This shallow clone lacks the history to check {what}. Run `git fetch --unshallow`; in GitHub "
        "Actions, check out with `fetch-depth: 0`.",
    )
