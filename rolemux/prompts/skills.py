"""The project's skills, which every role is told of and reads with its own tools.

No vendor loads them, since a skill can also start hooks and commands outside the sandbox.
"""

import re
from pathlib import Path

from rolemux.prompts.texts import fragment
from rolemux.tasks.roles import REVIEWERS, Role
from rolemux.tasks.task import Task
from rolemux.text import one_line
from rolemux.workspace.workspace import Workspace

_FOLDERS = (".agents", ".claude", ".codex", ".gemini", ".github", ".opencode")
_MOST_SKILLS, _LONGEST_DESCRIPTION, _HEAD_BYTES = 50, 300, 8192
_FRONT_MATTER = re.compile(r"\s*---\s*\n(.*?)\n---", re.DOTALL)
_DESCRIPTION = re.compile(r"^description:[ \t]*(?:[>|][+-]?)?(.*(?:\n[ \t].*)*)", re.MULTILINE)
_FOR_PEOPLE_ONLY = re.compile(r"^disable-model-invocation:\s*true", re.MULTILINE)


def skills(workspace: Workspace, task: Task, role: Role) -> list[str]:
    """A reviewer is not sent to one that the task has touched, or a change could instruct its own review."""
    root = workspace.repo.root
    lines: dict[str, str] = {}
    for file in (file for folder in _FOLDERS for file in sorted(root.glob(f"{folder}/skills/*/SKILL.md"))):
        # RoleMux's own skill is for a host, and a cloned link could point at the user's keys.
        if file.parent.name == "rolemux" or not (file.is_file() and file.resolve().is_relative_to(root)):
            continue
        if role in REVIEWERS and _is_touched(file, workspace, task):
            continue
        with file.open("rb") as opened:
            head = _FRONT_MATTER.match(opened.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace"))
        if head and (description := _DESCRIPTION.search(head[1])) and not _FOR_PEOPLE_ONLY.search(head[1]):
            about = one_line(description[1].strip().strip("\"'"), _LONGEST_DESCRIPTION)
            path = one_line(str(file.relative_to(root)), _LONGEST_DESCRIPTION)
            lines.setdefault(file.parent.name, f"- {path}" if role in REVIEWERS else f"- {path}: {about}")
    return [fragment("skills", skills="\n".join(list(lines.values())[:_MOST_SKILLS]))] if lines else []


def _is_touched(file: Path, workspace: Workspace, task: Task) -> bool:
    """Anything in the skill's folder, or a link on the way to it."""
    members = workspace.family(task.id).with_member(task).members
    names = (
        name
        for each in members
        for name in (*each.work.changed_files, *each.work.out_of_scope, *each.work.unseen)
    )
    touched = {workspace.repo.root / name for name in names}
    folders = (file.parent, file.resolve().parent)
    return any(path.is_relative_to(each) or path in each.parents for path in touched for each in folders)
