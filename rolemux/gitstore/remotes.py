"""Reaches a remote through the user's own git, and finds out which content it does not have."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence

from rolemux.credentials import redacted
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.git import git, run_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import EMPTY_BLOB, SUBMODULE, TreeReader, read_tree
from rolemux.tasks.task import Snapshot
from rolemux.text import listed, nearest

# A path, and the id of the blob there.
Content = tuple[str, str]

# Whatever the user's settings say: no ref but those asked for, no tag pruned, no blob left out.
ONLY_WHAT_IS_NAMED = (
    "--refmap=",
    "--no-tags",
    "--no-prune-tags",
    "--no-filter",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-gc",
)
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


def try_remote(
    repo: Repository, command: Sequence[str], remote: str, *refspecs: str
) -> subprocess.CompletedProcess[bytes]:
    """`command` is the verb and its options. Off a terminal, whatever would ask for a password fails."""
    unattended = not (os.isatty(0) and os.isatty(2))
    # ssh asks on /dev/tty, so only a session without a terminal keeps it from waiting.
    env = {name: os.environ.get(name, value) for name, value in _NO_PROMPTS.items() if unattended}
    return run_git(repo.root, *command, "--", remote, *refspecs, env=env, without_terminal=unattended)


def remote_git(repo: Repository, command: Sequence[str], remote: str, *refspecs: str) -> bytes:
    """The output of a command that has to succeed, such as `remote_git(repo, ["push"], "origin", spec)`."""
    done = try_remote(repo, command, remote, *refspecs)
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


def files_the_remote_lacks(
    repo: Repository, remote: str, snapshots: Iterable[Snapshot], *, earlier_units: Iterable[Snapshot] = ()
) -> list[str]:
    """The paths whose "before" would be news to the remote. What `earlier_units` wrote is the plan's own."""
    befores = contents(repo, (snapshot.before for snapshot in snapshots))
    return paths_lacking(repo, remote, befores - contents(repo, (each.after for each in earlier_units)))


def paths_lacking(repo: Repository, remote: str, wanted: set[Content]) -> list[str]:
    """Asks the remote, since a remote-tracking branch may be behind it, or hold what it has dropped."""
    addresses = push_addresses(repo, remote) if wanted else []
    return sorted({path for each in addresses for path, _ in _lacking_at(repo, remote, each, wanted)})


def _lacking_at(repo: Repository, remote: str, address: str, wanted: set[Content]) -> set[Content]:
    asked = ("HEAD", "refs/heads/*", "refs/tags/*", f"{refs.TASKS}*")
    lines = os.fsdecode(remote_git(repo, ["ls-remote"], address, *asked)).splitlines()
    tips = {name: tip for tip, name in (line.split("\t") for line in lines)}
    lacking = _not_reached(repo, tips, wanted)
    followed = {
        "HEAD",
        *(f"refs/heads/{name}" for name in refs.names_under(repo, f"refs/remotes/{remote}/")),
    }
    moved = {name: tip for name, tip in tips.items() if name in followed and tip not in repo.lib}
    if lacking and moved:
        # Objects only: no ref of the user's moves.
        remote_git(repo, ["fetch", "--no-prune", *ONLY_WHAT_IS_NAMED], address, *moved)
        return _not_reached(repo, moved, lacking)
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
