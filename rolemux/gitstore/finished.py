"""Tells the finished tasks from the rest without reading each one again.

Its files are disposable, and speak only of a ref that is exactly as it was when its task was read. So
neither a plain `git fetch` nor a kill can make it wrong.
"""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from rolemux.config.disk import replace_bytes
from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_format import read_task
from rolemux.tasks.ids import is_task_id
from rolemux.tasks.task import FINAL, ReviewKind

# A packed ref's commit id, or when a loose ref's file changed, which costs less to learn than its content.
Stamp = str | int
# For each finished task, its ref's stamp, its last transition's time, and whether it is the person's own.
Memo = dict[str, tuple[Stamp, int, bool]]
Kept = TypeVar("Kept")
# Within one tick of the disk's clock, a ref could move and keep its stamp.
_SETTLED_NANOSECONDS = 2 * 10**9
_PACKED = re.compile(rf"^(\w+) {refs.TASKS}(\S+)$", re.MULTILINE)


class TaskSurvey(NamedTuple):
    unfinished: list[str]
    """With those that cannot be read."""
    changed_last: str | None
    own_last: str | None
    """The same, passing over each review of commits or of what is staged that no person has approved."""


def survey(repo: Repository) -> TaskSurvey:
    """Finds the unfinished tasks, and the one that changed last.

    git moves a ref by renaming a file, so the last survey holds while the refs' folder is untouched.
    """
    settled = time.time_ns() - _SETTLED_NANOSECONDS
    times = [_changed_at(repo.common_dir / name) for name in (refs.TASKS, "packed-refs")]
    last = _read(repo, "survey.json", tuple[list[int], TaskSurvey])
    if last and last[0] == times:
        return last[1]
    found = _survey_anew(repo, settled)
    if max(times) < settled:
        _write(repo, "survey.json", (times, found))
    return found


def _survey_anew(repo: Repository, settled: int) -> TaskSurvey:
    stamps, remembered = _stamps(repo), _read(repo, "finished.json", Memo) or {}
    memo: Memo = {}
    times, is_own = {}, {}
    for name, entry in remembered.items():
        if stamps.get(name) == entry[0]:
            memo[name] = entry
            _, times[name], is_own[name] = entry
    unfinished = []
    for name in sorted(filter(is_task_id, stamps.keys() - memo.keys())):
        is_finished, times[name], is_own[name] = _read_state(repo, name)
        if not is_finished:
            unfinished.append(name)
        elif _written_at(stamps[name]) < settled:
            memo[name] = (stamps[name], times[name], is_own[name])
    if memo != remembered:
        _write(repo, "finished.json", memo)
    last = _last(times, stamps)
    own = {name: changed for name, changed in times.items() if is_own[name]}
    return TaskSurvey(unfinished, last, _last(own, stamps) or last)


def _last(times: dict[str, int], stamps: dict[str, Stamp]) -> str | None:
    latest = max(times.values(), default=0)
    # A commit's time is in whole seconds.
    in_that_second = (name for name, changed in times.items() if changed == latest)
    return max(in_that_second, key=lambda name: _written_at(stamps[name]), default=None)


def _changed_at(path: Path) -> int:
    return path.stat().st_ctime_ns if path.exists() else 0


def _written_at(stamp: Stamp) -> int:
    return 0 if isinstance(stamp, str) else stamp


def _read_state(repo: Repository, task_id: str) -> tuple[bool, int, bool]:
    """Whether a task is finished, when it last changed, and whether it is the person's own work."""
    with suppress(RoleMuxError):
        if tip := refs.target(repo, refs.TASKS + task_id):
            task = read_task(repo, task_id, tip)
            is_apart = isinstance(task.kind, ReviewKind) and task.work.base_commit is not None
            is_approved = not task.only_gives_a_verdict and task.phase == "completed"
            return task.phase in FINAL, getattr(repo.lib[tip], "commit_time", 0), is_approved or not is_apart
    return False, 0, True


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


def _read(repo: Repository, name: str, shape: type[Kept]) -> Kept | None:
    try:
        return msgspec.json.decode((repo.local_dir / name).read_bytes(), type=shape)
    except (OSError, ValueError):
        return None


def _write(repo: Repository, name: str, value: object) -> None:
    # A reader may lack the right to write, which only costs time.
    with suppress(OSError):
        replace_bytes(repo.local_dir / name, msgspec.json.encode(value), durable=False)
