"""The two commits between which a branch, a commit, a range or the index holds its change."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from typing import NamedTuple

import pygit2

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.commits import AS_STORED, is_ancestor, own_change, read_commit
from rolemux.gitstore.default_branch import default_tips
from rolemux.gitstore.git import git, run_git
from rolemux.gitstore.memos import read_memo, write_memo
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.staging import index_file

_TRUNK_NAMES = ("main", "master", "trunk", "develop")
# Any other remote may be a stranger's fork, whose trunk the project has not accepted.
_OWN_REMOTES = ("refs/remotes/origin/", "refs/remotes/upstream/")
_REFLOGS = ("log", "--walk-reflogs", "--all", "--no-show-signature", "--format=%H %gs")
_MADE_HERE = re.compile(
    r"^(\w+) (?:commit|revert|cherry-pick|[^:\n]*\((?:pick|reword|edit|squash|fixup|continue|merge)\)"
    r"|[^:\n]*: Merge made by)(?!: fast-forward$)",
    re.MULTILINE,
)
_MOST_MESSAGES = 200
_BASE_TIPS, _MOST_BASE_TIPS = "base-tips.json", 20


class Span(NamedTuple):
    base: str | None
    """None before a repository's first commit."""
    head: str


def span_of(repo: Repository, typed: str, base: str | None) -> Span:
    """A branch is compared with the trunk, and a commit with its first parent, unless there is a `base`."""
    old, dots, new = typed.replace("...", "..", 1).partition("..")
    if dots and base is not None:
        raise RoleMuxError("USAGE", "A range names its own base. Leave out --base.")
    if dots:
        return since_parting(repo, _commit(repo, old or "HEAD"), _commit(repo, new or "HEAD"))
    head = _commit(repo, typed)
    if base is None and _is_branch(repo, typed):
        return Span(fork_point(repo, typed), head)
    if base is not None:
        return since_parting(repo, _commit(repo, base), head)
    parent = next(iter(read_commit(repo, head).parents), None)
    if parent and parent not in repo.lib:
        raise _no_common_history(repo)
    return Span(parent, head)


def fork_point(repo: Repository, branch: str) -> str:
    """The newest commit that a branch shares with any copy of the trunk, here or on a remote."""
    head = _commit(repo, branch)
    tips = [repo.commit_id(name) for name in _trunks(repo, branch)] or [repo.commit_id("HEAD") or head]
    shared = {repo.merge_base(tip, head) for tip in tips if tip}
    if not (forks := sorted(filter(None, shared))):
        raise _no_common_history(repo)
    return min(forks, key=lambda fork: len(commits_beyond(repo, head, [fork])))


def _trunks(repo: Repository, branch: str) -> list[str]:
    """The refs of the trunk, but for `branch`. A trunk itself is compared only with its other copies."""
    remotes = [f"refs/remotes/{name}/" for name in git(repo.root, "remote").decode(errors="replace").split()]
    names = {*_TRUNK_NAMES, *os.fsdecode(run_git(repo.root, "config", "init.defaultBranch").stdout).split()}
    for prefix in remotes:
        if default := repo.lib.references.get(f"{prefix}HEAD"):
            names.add(str(default.target).removeprefix(prefix))
    copies = {f"{prefix}{name}": name for prefix in ("refs/heads/", *remotes) for name in names}
    for own in (branch, f"refs/heads/{branch}", f"refs/remotes/{branch}"):
        if own in copies:
            copies = {ref: name for ref, name in copies.items() if name == copies[own] and ref != own}
    return [ref for ref in copies if repo.commit_id(ref)]


def current_branch(repo: Repository) -> str:
    """Empty if HEAD is detached."""
    return os.fsdecode(git(repo.root, "branch", "--show-current")).strip()


def since_parting(repo: Repository, base: str, head: str) -> Span:
    if shared := repo.merge_base(base, head):
        return Span(shared, head)
    raise _no_common_history(repo)


def staged_span(repo: Repository) -> Span:
    """Its head is a commit that no branch has."""
    with tempfile.TemporaryDirectory(prefix="rolemux-") as folder:
        # From a copy, since `write-tree` also writes to the index that it reads.
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        if (index := index_file(repo)).exists():
            shutil.copy2(index, env["GIT_INDEX_FILE"])
        tree = git(repo.root, "-c", "core.splitIndex=false", "write-tree", env=env).decode().strip()
    head = repo.commit_id("HEAD")
    return Span(head, refs.write_commit(repo, tree, "What is staged", [head] if head else []))


def messages_in(repo: Repository, span: Span) -> str:
    """The oldest first."""
    walk = ("log", "--no-show-signature", "--no-notes", "--encoding=UTF-8", "--reverse", f"-{_MOST_MESSAGES}")
    ends = [span.head, *([f"^{span.base}"] if span.base else [])]
    return git(repo.root, *walk, "--format=commit %h%n%B", *ends, "--", env=AS_STORED).decode(
        errors="replace"
    )


def commits_beyond(repo: Repository, tip: str, others: Iterable[str]) -> list[str]:
    """Those of `tip` that none of `others` has, the newest first."""
    ends = "\n".join([tip, *(f"^{each}" for each in others)]).encode()
    return os.fsdecode(git(repo.root, "rev-list", "--stdin", stdin=ends, env=AS_STORED)).split()


def rewrite_of(repo: Repository, commit: str, head: str) -> str | None:
    """What an amend or a rebase made of `commit` in `head`. Both keep its author and the author's date."""
    if is_ancestor(repo, commit, head):
        return None
    author = repo.lib[commit].peel(pygit2.Commit).author
    paths = own_change(repo, read_commit(repo, commit)).keys()
    for each in commits_beyond(repo, head, [commit]):
        is_alike = repo.lib[each].peel(pygit2.Commit).author == author
        if is_alike and paths & own_change(repo, read_commit(repo, each)).keys():
            return each
    return None


def would_conflict(repo: Repository, ours: str, theirs: str) -> bool:
    return run_git(repo.root, "merge-tree", "--write-tree", ours, theirs, env=AS_STORED).returncode == 1


def _is_branch(repo: Repository, name: str) -> bool:
    spellings = (name, f"refs/heads/{name}", f"refs/remotes/{name}")
    branches = {
        f"{kind}{each}" for kind in ("refs/heads/", "refs/remotes/") for each in refs.names_under(repo, kind)
    }
    return not branches.isdisjoint(spellings)


def _commit(repo: Repository, revision: str) -> str:
    if commit := repo.commit_id(revision):
        return commit
    message = (
        f"{revision[:100]!r} names no commit here. Give a branch, a commit or a range such as main..feature; "
        "for a remote's branch, fetch it and write origin/NAME."
    )
    raise RoleMuxError("USAGE", message)


def _no_common_history(repo: Repository) -> RoleMuxError:
    if (repo.common_dir / "shallow").exists():
        remedy = "Run `git fetch --unshallow`; in GitHub Actions, check out with `fetch-depth: 0`."
        return RoleMuxError(
            "SHALLOW", f"This shallow clone lacks the commit that the change began on. {remedy}"
        )
    return RoleMuxError("USAGE", "The change and its base have no commit in common. Name another base.")


def are_own_commits(repo: Repository, since: str | None) -> bool:
    """Whether HEAD has only gained plain commits that no other branch has, as `git commit` makes them."""
    head, branch = repo.commit_id("HEAD"), current_branch(repo)
    if not (since and head and is_ancestor(repo, since, head)):
        return False
    others = ("--not", f"--exclude={branch}", "--branches", "--remotes", "--tags")
    own = git(repo.root, "rev-list", "--no-merges", f"{since}..{head}", *others).decode().split()
    return len(own) == len(commits_beyond(repo, head, [since]))


def is_on_a_local_branch(repo: Repository, commit: str) -> bool:
    """Whether HEAD or one of this clone's own branches holds the commit."""
    head = filter(None, [repo.commit_id("HEAD")])
    return not git(repo.root, "rev-list", "--max-count=1", commit, "--not", "--branches", *head).strip()


def accept_as_a_trunk(repo: Repository, tip: str) -> None:
    """Notes the tip of a pull request's base branch, which was fetched without moving any ref."""
    earlier = [each for each in read_memo(repo, _BASE_TIPS, list[str]) or [] if each != tip]
    write_memo(repo, _BASE_TIPS, [tip, *earlier][:_MOST_BASE_TIPS])


def has_other_authors(repo: Repository, commit: str, *, besides: str | None = None) -> bool:
    """Whether somebody else may have written any of the commits that `commit` has beyond the project's trunk.

    What `besides` holds counts as the trunk's.
    """
    trunks = default_tips(repo) + [ref for ref in _trunks(repo, commit) if ref.startswith(_OWN_REMOTES)]
    tips = [besides, *(read_memo(repo, _BASE_TIPS, list[str]) or [])]
    trunks += [tip for tip in tips if tip and repo.commit_id(tip)]
    return not _are_made_here(repo, commits_beyond(repo, commit, trunks))


def is_changed_by_others(repo: Repository, path: str, span: Span) -> bool:
    """Whether somebody else may have written any of the span's commits that change a file."""
    tips = [span.head, *([f"^{span.base}"] if span.base else [])]
    listing = git(repo.root, "--literal-pathspecs", "rev-list", *tips, "--", path)
    return not _are_made_here(repo, listing.decode().split())


def _are_made_here(repo: Repository, commits: list[str]) -> bool:
    """Anybody can put the person's address on a commit, so a reflog must also show that it was made here."""
    if not commits:
        return True
    me = os.fsdecode(run_git(repo.root, "var", "GIT_AUTHOR_IDENT").stdout)
    reflogs = os.fsdecode(run_git(repo.root, *_REFLOGS).stdout)
    made_here = set(_MADE_HERE.findall(reflogs))
    for each in commits:
        address = os.fsdecode(repo.lib[each].peel(pygit2.Commit).author.raw_email)
        if each not in made_here or f"<{address}>".lower() not in me.lower():
            return False
    return True
