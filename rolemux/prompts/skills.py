"""The project's skills, which every role is told of and reads with its own tools.

No vendor loads them, since a skill can also start hooks and commands outside the sandbox.
"""

from collections.abc import Iterator
from pathlib import Path

from rolemux.config.yaml_text import split_front_matter
from rolemux.prompts.texts import fragment
from rolemux.tasks.roles import REVIEWERS, Role
from rolemux.tasks.task import Task
from rolemux.text import decode_leniently, one_line
from rolemux.workspace.workspace import Workspace

_FOLDERS = (".agents", ".claude", ".codex", ".gemini", ".github", ".opencode")
_MOST_SKILLS = 50
_LONGEST_DESCRIPTION = 300
_HEAD_BYTES = 8192


def skills(workspace: Workspace, task: Task, role: Role) -> list[str]:
    """The part of a role's instructions that lists the skills.

    A reviewer is not sent to one that the task has touched, or a change could instruct its own review.
    """
    root = workspace.repo.root
    lines: dict[str, str] = {}
    for file in _skill_files(root):
        if role in REVIEWERS and _is_touched(file, workspace, task):
            continue
        description = _description(file)
        if not description:
            continue
        line = f"- {one_line(str(file.relative_to(root)), _LONGEST_DESCRIPTION)}"
        if role not in REVIEWERS:
            line += f": {description}"
        lines.setdefault(file.parent.name, line)
    if not lines:
        return []
    return [fragment("skills", skills="\n".join(list(lines.values())[:_MOST_SKILLS]))]


def _skill_files(root: Path) -> Iterator[Path]:
    for folder in _FOLDERS:
        for file in sorted(root.glob(f"{folder}/skills/*/SKILL.md")):
            # RoleMux's own skill is for a host, and a cloned link could point at the user's keys.
            if file.parent.name != "rolemux" and file.is_file() and file.resolve().is_relative_to(root):
                yield file


def _description(file: Path) -> str:
    """A skill's description on one line. Empty if it has none, or is only for people to invoke."""
    with file.open("rb") as opened:
        front_matter, _ = split_front_matter(decode_leniently(opened.read(_HEAD_BYTES)))
    if "".join(front_matter.values("disable-model-invocation")).lower() == "true":
        return ""
    return one_line(" ".join(front_matter.values("description")), _LONGEST_DESCRIPTION)


def _is_touched(file: Path, workspace: Workspace, task: Task) -> bool:
    """Whether the task changed anything in the skill's folder, or a link on the way to it."""
    members = workspace.family(task.id).with_member(task).members
    names: set[str] = set()
    for member in members:
        names.update(member.work.changed_files, member.work.out_of_scope, member.work.unseen)
    for folder in (file.parent, file.resolve().parent):
        for name in names:
            path = workspace.repo.root / name
            if path.is_relative_to(folder) or path in folder.parents:
                return True
    return False
