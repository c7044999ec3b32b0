"""Reaches a remote through the user's own git, and finds out which content it does not have."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rolemux.credentials import redacted
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.git import NO_HOOKS, git, run_git
from rolemux.gitstore.repository import Repository, main_checkout
from rolemux.gitstore.trees import EMPTY_BLOB, SUBMODULE, TreeReader, read_tree
from rolemux.text import listed, nearest

# A path, and the id of the blob there.
Content = tuple[str, str]

# Whatever the user's settings say: no ref but those asked for, no tag pruned, no blob left out.
FETCH = (
    "fetch",
    "--refmap=",
    "--no-tags",
    "--no-prune-tags",
    "--no-filter",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-gc",
)
PUSH = ("push", "--no-follow-tags", "--recurse-submodules=no")
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}
# A token may stand alone before the @, or in the query.
_URL_SECRET = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=[?&])[\w-]+=[^\s&']+")


def chosen_remote(repo: Repository, name: str | None) -> str:
    """`name` if it is a remote; without one, origin or the only remote."""
    names = os.fsdecode(git(repo.root, "remote")).splitlines()
    if name is None:
        name = names[0] if len(names) == 1 else "origin"
    if name in names:
        return name
    choose = f"Choose from {listed(names)}." if names else "Add one with `git remote add origin URL`."
    message = f"There is no remote {_URL_SECRET.sub('***', name)!r}.{nearest(name, names)} {choose}"
    raise RoleMuxError("UNKNOWN_REMOTE", message)


def remote_git(
    repo: Repository, command: Sequence[str], remote: str, *refspecs: str, with_hooks: bool = False
) -> bytes:
    """`command` is the verb and its options. Off a terminal, whatever would ask for a password fails."""
    settings = () if with_hooks else ("-c", NO_HOOKS)
    unattended = not (os.isatty(0) and os.isatty(2))
    # ssh asks on /dev/tty, so only a session without a terminal keeps it from waiting.
    env = {name: os.environ.get(name, value) for name, value in _NO_PROMPTS.items() if unattended}
    done = run_git(
        _persons_checkout(repo),
        *settings,
        *command,
        "--",
        remote,
        *refspecs,
        env=env,
        without_terminal=unattended,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").splitlines()
        cause = "\n".join(line.rstrip() for line in said if line.strip() and not line.startswith("hint:"))
        message = (
            f"git {command[0]} failed for {remote}:\n{cause or f'exit code {done.returncode}'}\n"
            "Check the network, your access and the remote's rules, then run the command again."
        )
        message = redacted(_URL_SECRET.sub("***", message))[:4000]
        raise RoleMuxError("REMOTE_FAILED", message, exit_code=EXIT_FAILED, retryable=True)
    return done.stdout


def _persons_checkout(repo: Repository) -> Path:
    """Never a task's worktree, where git would run the hooks that a model has edited."""
    if repo.mark is None:
        return repo.root
    if Path(repo.mark.checkout, ".git").exists():
        return Path(repo.mark.checkout)
    return main_checkout(repo) or repo.common_dir


def remote_tips(repo: Repository, address: str, *patterns: str) -> dict[str, str]:
    lines = os.fsdecode(remote_git(repo, ["ls-remote"], address, *patterns)).splitlines()
    return {name: tip for tip, name in (line.split("\t") for line in lines)}


def fetch_objects(repo: Repository, address: str, tips: Mapping[str, str], names: Iterable[str]) -> bool:
    """Gets the named tips that are missing here, and says whether there were any. No ref moves."""
    if missing := [name for name in names if name in tips and tips[name] not in repo.lib]:
        remote_git(repo, [*FETCH, "--no-prune"], address, *(tips[name] for name in missing))
    return bool(missing)


def remote_urls(repo: Repository, remote: str) -> list[str]:
    """Where a push goes, then the URL as it is written before any `insteadOf`; empty for no such remote."""
    asked = (("remote", "get-url", "--push", "--", remote), ("config", "--get", f"remote.{remote}.url"))
    answers = (os.fsdecode(run_git(repo.root, *arguments).stdout).strip() for arguments in asked)
    return list(dict.fromkeys(filter(None, answers)))


def push_addresses(repo: Repository, remote: str) -> list[str]:
    """Where a push lands: the remote itself, unless it has push URLs of its own."""
    fetching, pushing = (
        os.fsdecode(git(repo.root, "remote", "get-url", *options, "--", remote)).splitlines()
        for options in ((), ("--push", "--all"))
    )
    return [remote] if fetching == pushing else pushing


def contents(repo: Repository, tree_ids: Iterable[str]) -> set[Content]:
    files = (file for tree_id in set(tree_ids) for file in read_tree(repo, tree_id).items())
    return {(path, entry.id) for path, entry in files if entry.mode != SUBMODULE and entry.id != EMPTY_BLOB}


def paths_lacking(repo: Repository, remote: str, wanted: set[Content]) -> list[str]:
    """Asks the remote, since a remote-tracking branch may be behind it, or hold what it has dropped."""
    addresses = push_addresses(repo, remote) if wanted else []
    return sorted({path for each in addresses for path, _ in _lacking_at(repo, remote, each, wanted)})


def _lacking_at(repo: Repository, remote: str, address: str, wanted: set[Content]) -> set[Content]:
    tips = remote_tips(repo, address, "HEAD", "refs/heads/*", "refs/tags/*", f"{refs.TASKS}*")
    lacking = _not_reached(repo, tips, wanted)
    followed = (f"refs/heads/{name}" for name in refs.names_under(repo, f"refs/remotes/{remote}/"))
    if lacking and fetch_objects(repo, address, tips, ["HEAD", *followed]):
        return _not_reached(repo, tips, lacking)
    return lacking


def _not_reached(repo: Repository, tips: Mapping[str, str], wanted: set[Content]) -> set[Content]:
    """Looks at the default branch first, and walks history only for what is not there."""
    known = {name: commit for name, tip in tips.items() if (commit := repo.commit_id(tip))}
    if "HEAD" in known:
        reader, tree = TreeReader(repo), repo.tree_id(known["HEAD"])
        wanted = {
            (path, blob) for path, blob in wanted if not (at := reader.file(tree, path)) or at.id != blob
        }
    tasks = {commit for name, commit in known.items() if name.startswith(refs.TASKS)}
    for commits, paths in ((set(known.values()) - tasks, {path for path, _ in wanted}), (tasks, set())):
        if wanted and commits:
            walk = ("rev-list", "--objects", "--no-object-names", "--full-history", "--missing=print")
            stdin = "\n".join(commits).encode()
            found = git(repo.root, "--literal-pathspecs", *walk, "--stdin", "--", *paths, stdin=stdin)
            reached = set(found.decode().replace("?", "").split())
            wanted = {(path, blob) for path, blob in wanted if blob not in reached}
    return wanted
