"""One ordinary `git commit` of given files, made beside the user's index."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import Change
from rolemux.gitstore.git import NO_HOOKS, git, nul_split, run_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.snapshots import SET_ENTRIES, index_lines
from rolemux.gitstore.staging import APPROVED_TREE
from rolemux.gitstore.trees import EMPTY_BLOB, EMPTY_TREE, Entry, Versions, differences
from rolemux.process.child import COLOUR
from rolemux.process.locks import FileLock
from rolemux.text import listed

# Only `git commit` itself runs the person's hooks.
_WITHOUT_HOOKS = ("-c", NO_HOOKS)
_UNDER_WAY = {
    "MERGE_HEAD": "A merge",
    "CHERRY_PICK_HEAD": "A cherry-pick",
    "REVERT_HEAD": "A revert",
    "rebase-merge": "A rebase",
    "rebase-apply": "A rebase or `git am`",
}


def operation_under_way(repo: Repository) -> str | None:
    """The merge, rebase or the like that the person is in the middle of."""
    return next((what for name, what in _UNDER_WAY.items() if (repo.git_dir / name).exists()), None)


def committing_lock(repo: Repository) -> FileLock:
    """Lets one `commit` at a time work in a checkout."""
    return FileLock(repo.git_dir / "rolemux" / "checkout" / "delivery.lock")


def require_git_at_rest(repo: Repository) -> None:
    busy = operation_under_way(repo)
    if busy or git(repo.root, "ls-files", "--unmerged"):
        message = f"{busy or 'Resolving a conflict'} is under way. Finish or abort it, then try again."
        raise RoleMuxError("GIT_BUSY", message)
    if (lock := repo.git_dir / "index.lock").exists():
        message = f"Another git command holds the index. Let it finish or, if none is running, remove {lock}."
        raise RoleMuxError("GIT_BUSY", message, retryable=True)


def staged(repo: Repository, paths: Iterable[str]) -> dict[str, Entry | None]:
    entries: dict[str, Entry | None] = dict.fromkeys(paths)
    # `git add -N` leaves an empty file in the index, which stages nothing.
    promised = nul_split(git(repo.root, "diff-files", "-z", "--name-only", "--diff-filter=A"))
    for line in nul_split(git(repo.root, "ls-files", "--stage", "-z")):
        about, _, path = line.partition("\t")
        mode, blob, _ = about.split()
        if path in entries and not (blob == EMPTY_BLOB and path in promised):
            entries[path] = Entry(int(mode, 8), blob)
    return entries


def stage(repo: Repository, files: Versions) -> None:
    """The one write to the user's index. Without it, git would show a new commit's change as reverted."""
    if files:
        git(repo.root, *_WITHOUT_HOOKS, *SET_ENTRIES, stdin=index_lines(files))
        run_git(repo.root, *_WITHOUT_HOOKS, "update-index", "-q", "--refresh")


class CommitFailed(RoleMuxError):
    """git, or one of its hooks, has refused the commit."""

    def __init__(self, said: str, way_on: str = "") -> None:
        self.said = said
        way_on = way_on or (
            "Mend that and run the command again. If a hook wants another message, give one with -m."
        )
        message = f"git commit failed:\n{said or 'A hook refused it.'}\n{way_on}"
        super().__init__("COMMIT_FAILED", message, exit_code=EXIT_FAILED, retryable=True)


def commit_change(
    repo: Repository,
    head: str | None,
    change: Change,
    message: str,
    *,
    signoff: bool,
    hooks: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> None:
    """The user's identity, hooks and signing apply, so the commit may differ from `change`.

    For a commit that is made outside the checkout, `hooks` is their folder, and `variables` are set for them.
    """
    with tempfile.TemporaryDirectory(prefix="rolemux-") as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        # From a copy, since an index without stat data would have git hash every file again.
        if (repo.git_dir / "index").exists():
            shutil.copy2(repo.git_dir / "index", env["GIT_INDEX_FILE"])
        whole = ("-c", "core.splitIndex=false")
        plumbing = (*whole, *_WITHOUT_HOOKS)
        git(
            repo.root,
            *plumbing,
            "read-tree",
            "--no-recurse-submodules",
            "--reset",
            head or EMPTY_TREE,
            env=env,
        )
        files = index_lines({path: after for path, (_, after) in change.items()})
        git(repo.root, *plumbing, *SET_ENTRIES, stdin=files, env=env)
        tree = git(repo.root, *plumbing, "write-tree", env=env).decode().strip()
        # git drops a file silently where another needs its name for a folder.
        if lost := [path for path, _, _ in differences(repo, head or EMPTY_TREE, tree) if path not in change]:
            raise RoleMuxError("CONFLICT", f"The change would displace {listed(lost)}. Move that first.")
        env[APPROVED_TREE] = tree
        text = Path(folder, "message")
        text.write_text(message, encoding="utf-8", errors="surrogateescape")
        settings = (*whole, "-c", f"core.hooksPath={hooks}") if hooks else whole
        options = ["--quiet", "--cleanup=whitespace", f"--file={text}"]
        if signoff:
            options.append("--signoff")
        done = run_git(repo.root, *settings, "commit", *options, env={**(variables or {}), **env})
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace")
        raise CommitFailed(COLOUR.sub("", said).strip()[-4000:])


@contextmanager
def on_the_checkouts_branch(scratch: Repository, checkout: Repository) -> Iterator[None]:
    """Has a commit that is made in a scratch tree become the checkout's HEAD."""
    branch = os.fsdecode(run_git(checkout.root, "symbolic-ref", "--quiet", "HEAD").stdout).strip()
    head = checkout.commit_id("HEAD")
    if branch:
        git(scratch.root, *_WITHOUT_HOOKS, "symbolic-ref", "HEAD", branch)
    yield
    if not branch:
        git(checkout.root, *_WITHOUT_HOOKS, "update-ref", "HEAD", scratch.commit_id("HEAD") or "", head or "")


def take_back(repo: Repository, commit: str, parent: str | None) -> None:
    """Moves HEAD from a commit of `commit_change` back to its parent. The index never had that commit."""
    move = ("HEAD", parent) if parent else ("-d", "HEAD")
    git(repo.root, *_WITHOUT_HOOKS, "update-ref", "-m", "rolemux: take back an altered commit", *move, commit)
