"""The project's skills, which every role is told of and reads with its own tools.

No vendor loads them, since a skill can also start hooks and commands outside the sandbox.
"""

import re
from pathlib import Path

from rolemux.prompts.texts import fragment
from rolemux.text import one_line

_FOLDERS = (".agents", ".claude", ".codex", ".gemini", ".github", ".opencode")
_MOST_SKILLS, _LONGEST_DESCRIPTION, _HEAD_BYTES = 50, 300, 8192
_FRONT_MATTER = re.compile(r"\s*---\s*\n(.*?)\n---", re.DOTALL)
_DESCRIPTION = re.compile(r"^description:[ \t]*(?:[>|][+-]?)?(.*(?:\n[ \t].*)*)", re.MULTILINE)
_FOR_PEOPLE_ONLY = re.compile(r"^disable-model-invocation:\s*true", re.MULTILINE)


def skills(root: Path, *, described: bool) -> list[str]:
    """A reviewer gets only their paths, since the change under review may have written the descriptions."""
    lines: dict[str, str] = {}
    for file in (file for folder in _FOLDERS for file in sorted(root.glob(f"{folder}/skills/*/SKILL.md"))):
        # RoleMux's own skill is for a host, and a cloned link could point at the user's keys.
        if file.parent.name == "rolemux" or not (file.is_file() and file.resolve().is_relative_to(root)):
            continue
        with file.open("rb") as opened:
            head = _FRONT_MATTER.match(opened.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace"))
        if head and (description := _DESCRIPTION.search(head[1])) and not _FOR_PEOPLE_ONLY.search(head[1]):
            about = one_line(description[1].strip().strip("\"'"), _LONGEST_DESCRIPTION)
            path = one_line(str(file.relative_to(root)), _LONGEST_DESCRIPTION)
            lines.setdefault(file.parent.name, f"- {path}: {about}" if described else f"- {path}")
    return [fragment("skills", skills="\n".join(list(lines.values())[:_MOST_SKILLS]))] if lines else []
