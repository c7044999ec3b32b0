"""Fetches tasks, their files, notes and signatures, and compares this clone's with a remote's."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from rolemux.gitstore import refs
from rolemux.gitstore.notes import NOTES
from rolemux.gitstore.remotes import FETCH, remote_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.signatures import SIGNATURES
from rolemux.gitstore.task_files import FILES
from rolemux.tasks.ids import is_task_id

FETCHED = "refs/rolemux-remote/"

Standing = Literal["same", "ahead", "behind", "diverged", "unrelated"]


class Fetched(NamedTuple):
    tasks: dict[str, str]
    notes: str | None
    signatures: str | None
    files: dict[str, str]
    """The tip of each ref under refs/rolemux/files/, by its name on the remote."""


class Tips(NamedTuple):
    """One ref, here and on the remote."""

    ours: str | None
    theirs: str | None
    standing: Standing


def fetch_state(repo: Repository, remote: str, address: str, roots: Iterable[str] = ()) -> Fetched:
    """Into a namespace of the remote's own, where no fetch can harm a local task."""
    into = f"{FETCHED}{remote}/"
    # Patterns throughout, since git fails on an exact name that the remote does not have.
    specs = []
    for root in list(roots) or [""]:
        specs += [f"+{refs.TASKS}{root}*:{into}tasks/{root}*", f"+{FILES}{root}*:{into}files/{root}*"]
    specs += [f"+{NOTES}*:{into}notes/rolemux*", f"+{SIGNATURES}*:{into}signatures*"]
    remote_git(repo, [*FETCH, "--prune"], address, *specs)
    tasks, files = {}, {}
    for name in refs.names_under(repo, into):
        folder, _, rest = name.partition("/")
        tip = refs.target(repo, into + name)
        if tip and folder == "tasks" and is_task_id(rest):
            tasks[rest] = tip
        elif tip and folder == "files":
            files[FILES + rest] = tip
    notes, signatures = refs.target(repo, f"{into}notes/rolemux"), refs.target(repo, f"{into}signatures")
    return Fetched(tasks, notes, signatures, files)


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
    found = []
    for name in refs.names_under(repo, FETCHED):
        match name.split("/"):
            case [*_, "tasks", task_id] if task_id in wanted:
                found.append(FETCHED + name)
            case [*_, "files", task_id, _] if task_id in wanted:
                found.append(FETCHED + name)
    return found


def files_by_task(files: Iterable[str]) -> dict[str, set[str]]:
    """Groups the full names of refs under refs/rolemux/files/ by their task's id."""
    grouped: dict[str, set[str]] = {}
    for name in files:
        grouped.setdefault(name.removeprefix(FILES).partition("/")[0], set()).add(name)
    return grouped


def local_files(repo: Repository) -> dict[str, set[str]]:
    """This clone's refs under refs/rolemux/files/, by their task's id."""
    return files_by_task(FILES + name for name in refs.names_under(repo, FILES))
