"""The commits of a range, and what each one changes."""

from collections.abc import Sequence
from typing import NamedTuple

import pygit2

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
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

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1


class GitsMerge(NamedTuple):
    """What git makes of some commits, with nobody's help."""

    tree: str
    conflicts: set[str]


def read_commit(repo: Repository, commit_id: str) -> Commit:
    """Reads a commit from its raw object, which still names the parents that a shallow clone lacks."""
    stored = repo.lib[commit_id].peel(pygit2.Commit)
    header, _, message = stored.read_raw().partition(b"\n\n")
    parents = [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]
    subject = message.partition(b"\n")[0].decode(errors="replace")
    email = stored.author.raw_email.decode(errors="replace")
    return Commit(commit_id, subject, parents, email, stored.commit_time)


def message_of(repo: Repository, commit_id: str) -> str:
    return repo.lib[commit_id].peel(pygit2.Commit).raw_message.decode(errors="replace")


def committer_email(repo: Repository) -> str:
    """The address that `git commit --signoff` would give."""
    identity = git(repo.root, "var", "GIT_COMMITTER_IDENT").decode(errors="replace")
    return identity.rpartition("<")[2].partition(">")[0]


def recent_subjects(repo: Repository, most: int) -> list[str]:
    """The subjects of the latest commits that people wrote: no merges, and none of a bot's."""
    subjects: list[str] = []
    commit_id = repo.commit_id("HEAD")
    for _ in range(_MOST_COMMITS_FOR_SUBJECTS):
        if not commit_id or commit_id not in repo.lib or len(subjects) == most:
            break
        commit = read_commit(repo, commit_id)
        is_a_bots = repo.lib[commit_id].peel(pygit2.Commit).author.raw_name.endswith(b"[bot]")
        if not is_a_bots and len(commit.parents) < 2:
            subjects.append(commit.subject)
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
    """A range's commits, each after its parents. One revision stands for itself and all that it merges."""
    tip, left_out = _ends(repo, revisions)
    walk = ("rev-list", "--topo-order", "--reverse", tip, *(f"^{each}" for each in left_out), "--")
    ids = git(repo.root, *walk, env=AS_STORED).decode().split()
    if not ids and tip not in left_out:
        message = (
            f"{revisions[:100]!r} ends behind its start, so it holds no commits. A range is written OLD..NEW."
        )
        raise RoleMuxError("USAGE", message)
    return [_whole(repo, read_commit(repo, each)) for each in ids]


def range_base(repo: Repository, revisions: str) -> str | None:
    """The commit that a range leaves out: OLD of OLD..NEW, or the first parent of a single commit."""
    _, left_out = _ends(repo, revisions)
    return left_out[0] if left_out else None


def _ends(repo: Repository, revisions: str) -> tuple[str, list[str]]:
    """The commit that a range ends with, and those that it leaves out."""
    if single := _resolved(repo, revisions):
        return single, _whole(repo, read_commit(repo, single)).parents[:1]
    named: list[str] = []
    if not revisions.startswith("-"):
        done = run_git(repo.root, "rev-parse", "--revs-only", revisions, "--", env=AS_STORED)
        if done.returncode == 0:
            named = done.stdout.decode().split()
    tips = [repo.commit_id(each) for each in named if not each.startswith("^")]
    left_out = [repo.commit_id(each[1:]) for each in named if each.startswith("^")]
    # Of OLD...NEW, git names NEW and then OLD. Only what NEW brings is judged, against OLD as it is.
    if "..." in revisions and len(tips) == 2:
        tips, left_out = tips[:1], tips[1:]
    if len(tips) == 1 and tips[0] and all(left_out):
        return tips[0], list(filter(None, left_out))
    if (repo.common_dir / "shallow").exists():
        raise _shallow(repr(revisions[:100]))
    message = f"{revisions[:100]!r} names no commits. Give one commit, or a range such as origin/main..HEAD."
    raise RoleMuxError("USAGE", message)


def root_commit(repo: Repository, tip: str) -> str:
    """The history's first commit, by first parents, so that merging in another history changes nothing."""
    walk = ("rev-list", "--first-parent", "--max-parents=0", tip, "--")
    root = read_commit(repo, git(repo.root, *walk, env=AS_STORED).decode().strip())
    if root.parents:
        raise _shallow("which repository this is")
    return root.id


def commits_between(repo: Repository, old: str, new: str) -> list[str]:
    """The ids of the commits that `new` has and `old` lacks."""
    return git(repo.root, "rev-list", new, f"^{old}", "--", env=AS_STORED).decode().split()


def own_change(repo: Repository, commit: Commit) -> Change:
    """What a commit changes in its first parent. Of a merge, only the files that were made by hand."""
    if commit.is_merge:
        by_hand = made_by_hand(repo, commit, gits_merge(repo, commit))
        return change_in(repo, commit.parents[0], commit.id, by_hand)
    first = commit.parents[0] if commit.parents else EMPTY_TREE
    return {path: (old, new) for path, old, new in differences(repo, first, commit.id)}


def change_in(repo: Repository, old: str, new: str, paths: Sequence[str]) -> Change:
    """Each of `paths` in two trees or commits, even where both have the same."""
    reader = TreeReader(repo)
    return {path: (reader.file(old, path), reader.file(new, path)) for path in paths}


def made_by_hand(repo: Repository, commit: Commit, merge: GitsMerge) -> list[str]:
    """The files of a merge commit that git's own merge would not have given."""
    differing = {path for path, _, _ in differences(repo, merge.tree, commit.id)}
    return sorted(differing | merge.conflicts)


def gits_merge(repo: Repository, commit: Commit) -> GitsMerge:
    """Merges a commit's parents again, each into the result of those before it, as git's octopus does."""
    ours, *others = commit.parents
    conflicts: set[str] = set()
    for number, theirs in enumerate(others, 1):
        if (repo.common_dir / "shallow").exists() and not repo.merge_base(ours, theirs):
            raise _shallow(f"the merge {commit.id[:12]}")
        tree, *unmerged = _merge_two(repo, ours, theirs)
        conflicts.update(unmerged)
        if number < len(others):
            ours = refs.write_commit(repo, tree, "A step of a merge", [ours, theirs])
    return GitsMerge(tree, conflicts)


def _merge_two(repo: Repository, ours: str, theirs: str) -> list[str]:
    """The merged tree, and then each path in conflict."""
    options = ("--write-tree", "--allow-unrelated-histories", "--name-only", "--no-messages", "-z")
    command = ("merge-tree", *options, ours, theirs)
    # It exits 1 on a conflict. Without any output it failed, and the second call says why.
    output = run_git(repo.root, *command, env=AS_STORED).stdout
    return nul_split(output or git(repo.root, *command, env=AS_STORED))


class Renames:
    """Where the files that a commit no longer has have gone, by git's own rename detection."""

    def __init__(self, repo: Repository, commit: str) -> None:
        self._repo, self._commit = repo, commit
        self._reader = TreeReader(repo)
        self._names: dict[str, str] = {}

    def name_now(self, path: str) -> str:
        """The name to which `path` was renamed. A file that is still there, or was deleted, keeps its own."""
        if path not in self._names and not self._reader.file(self._commit, path):
            self._trace(path)
        return self._names.get(path, path)

    def _trace(self, path: str) -> None:
        """Compares the commit with the last one that had `path`, for all the files that left with it."""
        self._names[path] = path
        walk = ("--literal-pathspecs", "rev-list", "-1", self._commit, "--", path)
        removal = git(self._repo.root, *walk, env=AS_STORED).decode().strip()
        # Not from `--parents`, which would skip to the last commit that changed the file.
        parents = _whole(self._repo, read_commit(self._repo, removal)).parents if removal else []
        last = next((each for each in parents if self._reader.file(each, path)), None)
        if last is None:
            return
        asked = ("diff-tree", "-r", "-M", "-z", "--name-status", "--diff-filter=R", last, self._commit)
        fields = nul_split(git(self._repo.root, *asked, env=AS_STORED))
        new_names = dict(zip(fields[1::3], fields[2::3], strict=True))
        for name, _, after in differences(self._repo, last, removal):
            if after is None and not self._reader.file(self._commit, name):
                self._names[name] = new_names.get(name, name)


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
