"""Tells the finished tasks from the rest without reading each one again.

Its files are disposable, and speak only of a ref that is exactly as it was when its task was read. So
neither a plain `git fetch` nor a kill can make it wrong.
"""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.memos import read_memo, write_memo
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_format import read_task
from rolemux.tasks.ids import is_task_id, root_id
from rolemux.tasks.task import FINAL, Task

# A packed ref's commit id, or when a loose ref's file changed, which costs less to learn than its content.
Stamp = str | int
# Within one tick of the disk's clock, a ref could move and keep its stamp.
_SETTLED_NANOSECONDS = 2 * 10**9
_PACKED = re.compile(rf"^(\w+) {refs.TASKS}(\S+)$", re.MULTILINE)


class _Glance(NamedTuple):
    """The little of a task that a survey needs."""

    is_finished: bool = False
    changed: int = 0
    is_own: bool = True
    """Whether it is the person's own work."""
    approval: str = ""
    """When and at which gate its change was approved, unless it was in a commit or a pull request by then."""
    follows: str = ""
    created_at: str = ""
    is_being_followed: bool = False


Memo = dict[str, tuple[Stamp, _Glance]]


class TaskSurvey(NamedTuple):
    unfinished: list[str]
    """With those that cannot be read."""
    changed_last: str | None
    own_last: str | None
    """The same, passing over each review of commits or of what is staged that no person has approved."""
    approved: dict[str, str]
    """The approval of each task that may still have to be committed."""
    followed_by: dict[str, str]
    """The follow-up of each of those that has one."""
    being_followed: list[str]
    """The completed tasks whose pull request `pr --follow` has not finished with."""


def survey(repo: Repository) -> TaskSurvey:
    """Finds the unfinished tasks, and the one that changed last.

    git moves a ref by renaming a file, so the last survey holds while the refs' folder is untouched.
    """
    settled = time.time_ns() - _SETTLED_NANOSECONDS
    times = [_changed_at(repo.common_dir / name) for name in (refs.TASKS, "packed-refs")]
    last = read_memo(repo, "survey.json", tuple[list[int], TaskSurvey])
    if last and last[0] == times:
        return last[1]
    found = _survey_anew(repo, settled)
    if max(times) < settled:
        write_memo(repo, "survey.json", (times, found))
    return found


def _survey_anew(repo: Repository, settled: int) -> TaskSurvey:
    stamps, remembered = _stamps(repo), read_memo(repo, "finished.json", Memo) or {}
    memo = {name: entry for name, entry in remembered.items() if stamps.get(name) == entry[0]}
    glances = {name: glance for name, (_, glance) in memo.items()}
    unfinished = []
    for name in sorted(filter(is_task_id, stamps.keys() - memo.keys())):
        glances[name] = _glance_at(repo, name)
        if not glances[name].is_finished:
            unfinished.append(name)
        elif _written_at(stamps[name]) < settled:
            memo[name] = (stamps[name], glances[name])
    if memo != remembered:
        write_memo(repo, "finished.json", memo)
    last = _last({name: each.changed for name, each in glances.items()}, stamps)
    own_last = _last({name: each.changed for name, each in glances.items() if each.is_own}, stamps)
    approved = {root_id(name): each.approval for name, each in glances.items() if each.approval}
    followed_by = {}
    for name, glance in glances.items():
        # An id may have been used again since its follow-up was made.
        if glance.follows in approved and glance.created_at >= approved[glance.follows].partition(" ")[0]:
            followed_by[glance.follows] = name
    being_followed = [root_id(name) for name, each in glances.items() if each.is_being_followed]
    return TaskSurvey(unfinished, last, own_last or last, approved, followed_by, being_followed)


def _last(times: dict[str, int], stamps: dict[str, Stamp]) -> str | None:
    latest = max(times.values(), default=0)
    # A commit's time is in whole seconds.
    in_that_second = (name for name, changed in times.items() if changed == latest)
    return max(in_that_second, key=lambda name: _written_at(stamps[name]), default=None)


def _changed_at(path: Path) -> int:
    try:
        return path.stat().st_ctime_ns
    except (FileNotFoundError, NotADirectoryError):  # `git gc` removes an emptied folder at any moment.
        return 0


def _written_at(stamp: Stamp) -> int:
    return 0 if isinstance(stamp, str) else stamp


def _glance_at(repo: Repository, task_id: str) -> _Glance:
    with suppress(RoleMuxError):
        if tip := refs.target(repo, refs.TASKS + task_id):
            return _glance(read_task(repo, task_id, tip), getattr(repo.lib[tip], "commit_time", 0))
    return _Glance()


def _glance(task: Task, changed: int) -> _Glance:
    is_apart = task.is_review and task.work.base_commit is not None
    is_completed = task.phase == "completed" and not task.only_gives_a_verdict
    needs_no_commit = is_apart or task.delivered_as or task.following or not task.work.changed_files
    approval = follows = ""
    if is_completed and task.gates and not needs_no_commit:
        approval = f"{task.gates[-1].decided_at} {task.gates[-1].id}"
    if task.follows and task.phase != "abandoned":
        follows = task.follows
    return _Glance(
        is_finished=task.phase in FINAL,
        changed=changed,
        is_own=is_completed or not is_apart,
        approval=approval,
        follows=follows,
        created_at=task.created_at,
        is_being_followed=is_completed and task.following is not None and task.following.is_open,
    )


def _stamps(repo: Repository) -> dict[str, Stamp]:
    """The loose refs first, as git reads them: `git pack-refs` packs a ref before it deletes its file."""
    loose = _loose_stamps(repo)
    try:
        packed = (repo.common_dir / "packed-refs").read_text(encoding="ascii", errors="replace")
    except FileNotFoundError:
        return loose
    return {name: tip for tip, name in _PACKED.findall(packed)} | loose


def _loose_stamps(repo: Repository) -> dict[str, Stamp]:
    try:
        folder = os.open(repo.common_dir / refs.TASKS, os.O_RDONLY)
    except FileNotFoundError:
        return {}
    stamps: dict[str, Stamp] = {}
    try:
        for name in os.listdir(folder):
            try:
                stamps[name] = os.stat(name, dir_fd=folder).st_ctime_ns
            except FileNotFoundError:
                continue
    finally:
        os.close(folder)
    return stamps
