"""Brings a stored task of an earlier format up to today's. It is stored again only when it changes."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from rolemux.tasks.task import RoleName, Task

FORMAT = 3

Fields = dict[str, Any]
_REVIEW_TEXT = re.compile(r"Review everything since (.*)\. No task was given")

# Format 2 had every field at the top. These are the parts of format 3, with each field's old and new name.
_PARTS = {
    "work": {
        "base_commit": "base_commit",
        "conflicts": "conflicts",
        "baseline_fixed": "baseline_fixed",
        "snapshot": "snapshot",
        "changed_files": "changed_files",
        "generated": "generated",
        "out_of_scope": "out_of_scope",
        "unseen": "unseen",
        "already_modified": "already_modified",
        "edited_between_turns": "edited_between_turns",
    },
    "checks": {
        "checks": "commands",
        "generate": "generators",
        "dropped_checks": "dropped",
        "check_runs": "runs",
        "check_failures": "failures",
        "failed_to_start": "failed_to_start",
    },
    "story": {
        "summary": "summary",
        "title": "title",
        "description": "description",
        "caveats": "caveats",
        "reworked": "reworked",
        "written_by": "written_by",
    },
    "review": {
        "rounds": "rounds",
        "reviewed": "snapshot",
        "reviewed_story": "story_digest",
        "ballots": "pending",
        "findings": "findings",
        "verdicts": "verdicts",
        "unshown": "unshown",
        "person_only": "person_only",
    },
    "agents": {
        "sessions": "sessions",
        "spending": "spending",
        "handovers": "handovers",
        "refusals": "refusals",
    },
}
_FIELDS_OF_KIND = {
    "quick": ("race", "follows", "carried_models", "carried_plan"),
    "plan": ("plan", "former_units", "reviewed_units"),
    "unit": ("unit", "final_checks"),
    "integration": ("plan", "unit_findings"),
    "review": ("may_fix", "has_gate", "base"),
}


class Format1Flags(Struct, frozen=True):
    """What format 2 stores as the one `state`."""

    running_since: str | None = None
    open_turns: tuple[RoleName, ...] = ()
    unfinished: bool = False
    halt: Fields | None = None
    question: str = ""


def migrated(fields: Fields) -> Fields:
    """The record in today's format. Raises ValueError for one that its own format does not allow."""
    if fields["format"] == 1:
        fields = _from_format_1(fields)
    if fields["format"] == 2:
        fields = _from_format_2(fields)
    if fields["format"] != FORMAT:
        raise ValueError("its format is unknown")
    return fields


def _from_format_1(fields: Fields) -> Fields:
    flags = msgspec.convert(fields, Format1Flags)
    gates = msgspec.convert(fields.get("gates", []), list[Fields])
    states: list[Fields] = []
    if flags.running_since:
        states.append({"is": "running", "since": flags.running_since, "open_turns": flags.open_turns})
    if flags.halt is not None:
        states.append(flags.halt | {"is": "halted"})
    if flags.question:
        states.append({"is": "asking", "question": flags.question})
    if gates and gates[-1]["state"] == "open":
        states.append({"is": "at_gate"})
    if len(states) > 1:
        raise ValueError("it is in more than one state at once")
    kept = {name: value for name, value in fields.items() if name not in Format1Flags.__struct_fields__}
    # Format 1 kept a review's base only in the text that it made for the reviewer.
    if fields.get("kind") == "review" and (base := _REVIEW_TEXT.match(fields["text"])):
        kept["base"] = base[1]
    state = states[0] if states else {"is": "idle", "unfinished": flags.unfinished}
    return kept | {"format": 2, "state": state}


def _from_format_2(fields: Fields) -> Fields:
    old = _renamed(fields, directions="guidance", brief="due")
    old["state"] = _renamed(old.get("state", {"is": "idle"}), seat="role")
    old["spending"] = [_renamed(row, seat="role") for row in old.get("spending", ())]
    sessions = msgspec.convert(old.get("sessions", {}), Fields)
    old["sessions"] = {
        role: _renamed(session, directions_heard="guidance_sent") for role, session in sessions.items()
    }
    # This said that the checks had to run again before a commit. Now a run that names no tree does.
    old.pop("unchecked", None)
    parts: Fields = {"format": 3, "kind": {"is": old["kind"]}}
    for name in _FIELDS_OF_KIND.get(old["kind"], ()):
        if name in old:
            parts["kind"][name] = old.pop(name)
    for part, names in _PARTS.items():
        parts[part] = {new: old.pop(name) for name, new in names.items() if name in old}
    return old | parts


def _renamed(value: object, **names: str) -> Fields:
    """A copy of a JSON object in which some keys have new names."""
    return {names.get(key, key): item for key, item in msgspec.convert(value, Fields).items()}


def migrate_local_record(old: Fields, task: Task) -> Fields:
    """A local record of 0.1.0 or 0.2.0, with a line that tree/restoring.py builds from the task's record.

    A task that worked in the checkout becomes mirrored there.
    """
    layers = [layer["state"] for layer in old.get("baseline", ())]
    began_on = layers[0]["head"] if layers else None
    line: Fields = {"checkout": "", "began_on": began_on, "base": began_on, "undone": old.get("undone")}
    worktree = old.get("worktree")
    if not old["checkout"].startswith("task/"):
        line["worktree"] = {"name": task.id}
        line["mirror"] = {"checkout": old["checkout"]}
        line["base"] = old.get("reviewed_head") or began_on
        line["uncommitted"] = {path: entry for layer in layers for path, entry in layer["dirty"].items()}
    elif worktree is None:  # A plan's unit, which works in the plan's.
        line["worktree"] = {"name": task.id}
    else:
        stages = {"absent": "absent", "ready": "ready"}
        line["checkout"] = worktree["checkout"]
        line["base"] = task.work.base_commit or worktree["commit"]
        line["worktree"] = {
            "name": task.id,
            "path": worktree["path"],
            "stage": stages.get(worktree["stage"], "stale"),
            "head": worktree["commit"],
            "set_up": {path: (None, entry) for path, entry in worktree["set_up_files"].items()},
            "prepared": worktree["prepared"],
        }
        if worktree["stage"] == "ready":
            line["base"] = worktree["commit"]
    # Format 1 did not say which feedback its trust covered. It covers what the task holds when it is read.
    words = old.get("trusted_words")
    if words is None:
        words = sorted(task.words)
    return {"home": old["home"], "trusted": old["trusted"], "trusted_words": words, "line": line}
