"""Fetches and pushes task refs, notes and signatures, and compares this clone's with a remote's."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from rolemux.gitstore import refs
from rolemux.gitstore.notes import NOTES
from rolemux.gitstore.remotes import FETCH, PUSH, remote_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.signatures import SIGNATURES
from rolemux.tasks.ids import is_task_id

FETCHED = "refs/rolemux-remote/"

Standing = Literal["same", "ahead", "behind", "diverged", "unrelated"]


class Fetched(NamedTuple):
    tasks: dict[str, str]
    notes: str | None
    signatures: str | None


class Tips(NamedTuple):
    """One ref, here and on the remote."""

    ours: str | None
    theirs: str | None
    standing: Standing


def fetch_state(repo: Repository, remote: str, address: str, roots: Iterable[str] = ()) -> Fetched:
    """Into a namespace of the remote's own, where no fetch can harm a local task."""
    into = f"{FETCHED}{remote}/"
    # Patterns throughout, since git fails on an exact name that the remote does not have.
    specs = [f"+{refs.TASKS}{root}*:{into}tasks/{root}*" for root in list(roots) or [""]]
    specs += [f"+{NOTES}*:{into}notes/rolemux*", f"+{SIGNATURES}*:{into}signatures*"]
    remote_git(repo, [*FETCH, "--prune"], address, *specs)
    names = filter(is_task_id, refs.names_under(repo, f"{into}tasks/"))
    tasks = {name: tip for name in names if (tip := refs.target(repo, f"{into}tasks/{name}"))}
    return Fetched(tasks, refs.target(repo, f"{into}notes/rolemux"), refs.target(repo, f"{into}signatures"))


def push_state(
    repo: Repository, remote: str, tips: Mapping[str, str], replacing: Mapping[str, str] | None = None
) -> None:
    """All or nothing, and by commit id, so that what leaves is what was checked.

    Only a ref in `replacing` is forced, and only while it is still at the commit given there.
    """
    leases = [f"--force-with-lease={name}:{old}" for name, old in (replacing or {}).items()]
    remote_git(repo, [*PUSH, "--atomic", *leases], remote, *(f"{tip}:{name}" for name, tip in tips.items()))


def compared(repo: Repository, ours: str | None, theirs: str | None) -> Tips:
    standing: Standing
    if ours == theirs:
        standing = "same"
    elif not ours or not theirs:
        standing = "ahead" if ours else "behind"
    else:
        are_commits = all(repo.commit_id(tip) == tip for tip in (ours, theirs))
        base = repo.merge_base(ours, theirs) if are_commits else None
        by_base: dict[str | None, Standing] = {theirs: "ahead", ours: "behind", None: "unrelated"}
        standing = by_base.get(base, "diverged")
    return Tips(ours, theirs, standing)


def fetched_refs(repo: Repository, task_ids: Iterable[str]) -> list[str]:
    """What was last fetched of these tasks, from any remote."""
    wanted = set(task_ids)
    names = refs.names_under(repo, FETCHED)
    return [FETCHED + name for name in names if name.rpartition("/tasks/")[2] in wanted]
