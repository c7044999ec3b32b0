"""The one way in which RoleMux pushes: every object that the remote lacks is first scanned for keys."""

import codecs
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from pygit2.enums import ObjectType

from rolemux.credentials import Secrets
from rolemux.gitstore.env_files import is_env_file, secrets_in_env_text
from rolemux.gitstore.git import git
from rolemux.gitstore.large_files import Piece, local_content, pieces_of
from rolemux.gitstore.notes import NOTES
from rolemux.gitstore.remotes import PUSH, fetch_objects, push_addresses, remote_git, remote_tips
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import SUBMODULE, TreeReader

_SIDES = ("before/", "after/")


class Leak(NamedTuple):
    """A key in an object that is about to be sent."""

    ref: str
    object_id: str
    path: str
    """Empty for a commit's message, and for the names in the top folder."""
    line: int
    """0 for a key in the name of a file."""
    what: str
    key: str


class Guard(NamedTuple):
    secrets: Secrets
    allow: Callable[[list[Leak]], None]
    """Raises unless a person lets these go."""
    may_run_hooks: Callable[[], bool]
    """Asked last of all, since `allow` may wait for a person."""


def push_refs(
    repo: Repository,
    remote: str,
    tips: Mapping[str, str],
    guard: Guard,
    replacing: Mapping[str, str] | None = None,
    address: str | None = None,
) -> None:
    """All or nothing, and by commit id, so that what leaves is what was checked.

    An empty id deletes its ref. Only a ref in `replacing` is forced, and only while it is still at the
    commit given there. With `address`, the remote's other addresses get nothing.
    """
    leaks: list[Leak] = []
    for each in [address] if address else push_addresses(repo, remote):
        leaks += _leaks_to(repo, each, tips, guard.secrets)
    if leaks:
        guard.allow(leaks)
    leases = [f"--force-with-lease={name}:{old}" for name, old in (replacing or {}).items()]
    refspecs = [f"{tip}:{name}" for name, tip in tips.items()]
    with_hooks = guard.may_run_hooks()
    if not with_hooks:
        _upload_large_files(repo, address or remote, [tip for tip in tips.values() if tip])
    remote_git(repo, [*PUSH, "--atomic", *leases], address or remote, *refspecs, with_hooks=with_hooks)


def _upload_large_files(repo: Repository, remote: str, commits: list[str]) -> None:
    """What the pre-push hook of Git LFS would do. Without it, the remote gets pointers to nothing."""
    if commits and (repo.common_dir / "lfs" / "objects").is_dir() and shutil.which("git-lfs"):
        remote_git(repo, ["lfs", "push"], remote, *commits)


def _leaks_to(repo: Repository, address: str, tips: Mapping[str, str], secrets: Secrets) -> list[Leak]:
    theirs = remote_tips(repo, address, "HEAD", "refs/heads/*", "refs/tags/*", "refs/rolemux/*", NOTES)
    leaks = _new_leaks(repo, tips, theirs, secrets)
    # The default branch may have moved since the last fetch, and hold the very same fixture.
    if leaks and fetch_objects(repo, address, theirs, ["HEAD"]):
        return _new_leaks(repo, tips, theirs, secrets)
    return leaks


def _new_leaks(
    repo: Repository, tips: Mapping[str, str], theirs: Mapping[str, str], secrets: Secrets
) -> list[Leak]:
    """Without the keys that the remote has in the same file already."""
    known = {commit for tip in theirs.values() if (commit := repo.commit_id(tip))}
    reader, leaks = TreeReader(repo), []
    for object_id, path in _objects(repo, filter(None, tips.values()), known):
        found = _keys_in(repo, object_id, path, secrets)
        for version in _versions(repo, reader, known, path) if found else ():
            for key in _keys_in(repo, version, path, secrets):
                found.pop(key, None)
        leaks += [Leak("", object_id, path, line, what, key) for key, (line, what) in found.items()]
    return _with_refs(repo, leaks, tips, known) if leaks else []


def _with_refs(repo: Repository, leaks: list[Leak], tips: Mapping[str, str], known: set[str]) -> list[Leak]:
    ref_of = {}
    for name, tip in tips.items():
        for object_id, _ in _objects(repo, [tip], known) if tip else ():
            ref_of[object_id] = name
    return [leak._replace(ref=ref_of.get(leak.object_id, "")) for leak in leaks]


def _objects(repo: Repository, tips: Iterable[str], known: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The id and a path of each object that `tips` reach and `known` do not."""
    revisions = "".join(f"{each}\n" for each in (*tips, *(f"^{commit}" for commit in known)))
    listing = git(
        repo.root,
        *("--no-replace-objects", "rev-list", "--objects", "--missing=allow-promisor", "--stdin"),
        stdin=revisions.encode(),
    )
    for row in os.fsdecode(listing).split("\n")[:-1]:
        object_id, _, path = row.partition(" ")
        yield object_id, path


def _keys_in(repo: Repository, object_id: str, path: str, secrets: Secrets) -> dict[str, tuple[int, str]]:
    """Each key in an object, with its first line and its kind."""
    kind, data = repo.lib.odb.read(object_id)
    if kind == ObjectType.COMMIT:
        data = data.partition(b"\n\n")[2]
    found: dict[str, tuple[int, str]] = {}
    for text, stretch, line in _pieces(repo, data):
        if kind == ObjectType.BLOB and is_env_file(path):
            secrets = secrets.knowing(secrets_in_env_text(text))
        counted_to = 0
        for start, end, what in secrets.find(text):
            line, counted_to = line + text.count("\n", counted_to, start), start
            if start in stretch:
                found.setdefault(text[start:end], (0 if kind == ObjectType.TREE else line, what))
    return found


def _pieces(repo: Repository, data: bytes) -> Iterator[Piece]:
    """An object's text, and then the text that Git LFS sends along with it."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8", errors="replace")
    yield Piece(text, range(len(text)), 1)
    if file := local_content(repo, data):
        yield from pieces_of(file)


def _versions(repo: Repository, reader: TreeReader, commits: Iterable[str], path: str) -> set[str]:
    """The blobs that these commits have for a file, whether as a branch or as a task's changed files."""
    plain = path.partition("/")[2] if path.startswith(_SIDES) else path
    names = {path, plain, *(side + plain for side in _SIDES)} if path else set()
    blobs = set()
    for tree in map(repo.tree_id, commits):
        for entry in filter(None, (reader.file(tree, name) for name in names)):
            if entry.mode != SUBMODULE and entry.id in repo.lib:
                blobs.add(entry.id)
    return blobs
