"""What `push` and `pull` share: families compared with a remote's, and the answer made of their results."""

import shlex
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.exchange import Fetched, Tips, compared, files_by_task, local_files
from rolemux.gitstore.notes import NOTES, merge_notes
from rolemux.gitstore.signatures import SIGNATURES, merge_signatures
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.ids import root_id
from rolemux.workspace.workspace import Workspace


class Pair(Struct, frozen=True):
    """A plan with its units, or a task alone, here and on the remote."""

    root: str
    tips: dict[str, Tips]
    our_files: dict[str, set[str]]
    their_files: dict[str, set[str]]
    """For each member, the names of its refs under refs/rolemux/files/."""

    def standing(self, *kinds: str) -> dict[str, Tips]:
        return {task_id: tips for task_id, tips in self.tips.items() if tips.standing in kinds}

    @property
    def has_diverged(self) -> bool:
        """Units may move on apart, but not under a plan that the other side revised, moved or abandoned."""
        ahead, behind = self.standing("ahead"), self.standing("behind")
        crossed = ahead and behind and self.root in ahead | behind
        return bool(crossed or self.standing("diverged", "unrelated"))

    @property
    def is_unrelated(self) -> bool:
        """Two clones may each start the same unit of one plan, so only the root can tell."""
        return self.root in self.standing("unrelated")


class TaskResult(Struct, frozen=True):
    id: str
    state: str
    problem: RoleMuxError | None = None


class Exchanged(Struct, frozen=True):
    id: str
    state: str


class Exchange(Struct, frozen=True):
    remote: str
    tasks: list[Exchanged]
    notes: bool
    signatures: bool


class Records(Struct, frozen=True):
    """How the refs of notes and of signatures stand after a merge."""

    taken: list[str]
    unsent: dict[str, str]
    advisories: list[Advisory]


def by_family(task_ids: Iterable[str]) -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for task_id in sorted(task_ids):
        families.setdefault(root_id(task_id), []).append(task_id)
    return families


def pairs(workspace: Workspace, theirs: Fetched, roots: Iterable[str]) -> list[Pair]:
    families = by_family({*workspace.tasks.ids(), *theirs.tasks})
    our_files, their_files = local_files(workspace.repo), files_by_task(theirs.files)
    found = []
    for root in sorted(set(roots)):
        pair = Pair(root, {}, {}, {})
        for each in families[root]:
            pair.tips[each] = compared(workspace.repo, workspace.tasks.tip(each), theirs.tasks.get(each))
            pair.our_files[each] = our_files.get(each, set())
            pair.their_files[each] = their_files.get(each, set())
        found.append(pair)
    return found


def command_for(remote: str, words: str) -> str:
    return f"rolemux {words}" + ("" if remote == "origin" else f" --remote {shlex.quote(remote)}")


def diverged(pair: Pair, remote: str) -> TaskResult:
    pull = command_for(remote, f"pull {pair.root}")
    message = (
        f"{pair.root} here and {pair.root} on {remote} are two unrelated tasks of one name, so neither was "
        f"changed. To take theirs, finish or abandon yours, run `rolemux prune`, then `{pull}`."
        if pair.is_unrelated
        else f"{pair.root} has moved on both here and on {remote}, so neither was changed. Choose with "
        f"`{pull} --prefer ours` or `--prefer theirs`; the other side stays in its history."
    )
    return TaskResult(pair.root, "diverged", RoleMuxError("DIVERGED", message, exit_code=EXIT_FAILED))


def merged_records(workspace: Workspace, theirs: Fetched) -> Records:
    """Takes in their notes and signatures. Those that are unfit do not stop the tasks."""
    repo, records = workspace.repo, Records([], {}, [])
    for name, tip, merge in (
        (NOTES, theirs.notes, merge_notes),
        (SIGNATURES, theirs.signatures, merge_signatures),
    ):
        try:
            if tip and merge(repo, tip):
                records.taken.append(name)
        except RoleMuxError as error:
            if error.code not in ("BAD_NOTES", "BAD_SIGNATURES"):
                raise
            records.advisories.append(Advisory(error.code, error.message))
            continue
        if (ours := refs.target(repo, name)) and ours != tip:
            records.unsent[name] = ours
    return records


def answer(
    remote: str, results: Sequence[TaskResult], *, named: bool, moved: Container[str]
) -> Outcome[Exchange]:
    """A refused task that nobody named is an advisory, so that one bad record cannot fail every pull."""
    tasks = [Exchanged(each.id, each.state) for each in results]
    outcome = Outcome(Exchange(remote, tasks, NOTES in moved, SIGNATURES in moved))
    troubled = sorted((each for each in results if each.problem), key=lambda each: each.state != "diverged")
    failing = next((each for each in troubled if named or each.state != "refused"), None)
    if failing and failing.problem:
        outcome = outcome.failing(failing.problem)
    others = (each.problem for each in troubled if each is not failing)
    return outcome.advising(*(Advisory(each.code, each.message) for each in others if each))


def was_pruned(workspace: Workspace, task_id: str, state: str | None = None) -> bool:
    """With `state`, whether this clone had seen that very state when it pruned the task."""
    file = tombstone(workspace, task_id)
    return file.exists() and (state or "") in file.read_text()


def tombstone(workspace: Workspace, task_id: str) -> Path:
    return workspace.repo.local_dir / "pruned" / task_id
