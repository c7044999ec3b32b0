"""The formats in which a repository states its rules for coding agents."""

import re
from collections.abc import Iterator

from msgspec import Struct

FOR_EVERY_ROLE = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".github/copilot-instructions.md")
FOR_REVIEWERS = "REVIEW.md"
# Folders of rules, with the ending of a rule's name.
COLLECTIONS = {".claude/rules": ".md", ".github/instructions": ".instructions.md"}

_MOST_PATTERNS, _MOST_CHOICES = 200, 10
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_CODE = re.compile(
    r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`|<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE
)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s#])+)")
_WORD = re.compile(r"(?:\{[^{}]*\}|[^\s,\"'{}\[\]]|\[[\w.]*\](?=/))+")
_CHOICE = re.compile(r"\{([^{}]*)\}")


class RuleFile(Struct, frozen=True):
    text: str
    patterns: tuple[str, ...] = ()
    """The files that it is about, from its own folder; none stands for all."""
    for_authors: bool = True
    for_reviewers: bool = True

    @property
    def imports(self) -> list[str]:
        """Each `@path` outside code."""
        found = _IMPORT.findall(_CODE.sub("", self.text))
        return [path.replace("\\ ", " ").rstrip(".,;:!?)*") for path in found]

    @property
    def only_imports(self) -> bool:
        return not _IMPORT.sub("", self.text).strip()


def parse_rule_file(data: bytes) -> RuleFile:
    """Reads the front matter loosely, since a bare `**/*.ts`, as people write it, is not YAML."""
    text = "\n".join(data.decode("utf-8-sig", errors="replace").replace("\0", "").splitlines())
    head = _FRONT_MATTER.match(text)
    if not head or not re.search(r"^[\w-]+:", head[1] or "", re.MULTILINE):
        return RuleFile(text.strip())
    excluded = _values(head[1], "excludeAgent")
    return RuleFile(
        text[head.end() :].strip(),
        _patterns(_values(head[1], "paths|applyTo")),
        for_authors=not {"coding-agent", "cloud-agent"}.intersection(excluded),
        for_reviewers="code-review" not in excluded,
    )


def _values(front_matter: str, key: str) -> list[str]:
    """Those of a key, whether they are a list or are joined by commas."""
    found = re.search(rf"^(?:{key}) *:(.*(?:\n(?:[ \t-].*)?$)*)", front_matter, re.MULTILINE)
    words = _WORD.findall(re.sub(r"\s#.*", "", found[1])) if found else []
    return [word for word in words if word not in ("-", ">", "|", ">-", "|-")]


def _patterns(values: list[str]) -> tuple[str, ...]:
    """None at all, so that the rule holds everywhere, if they are too many to weigh."""
    if any(value.count("{") > _MOST_CHOICES for value in values):
        return ()
    patterns = []
    for pattern in (each.removeprefix("./") for value in values for each in _expanded(value)):
        # As in .gitignore, a pattern with no slash holds in every folder.
        patterns.append(pattern.strip("/") if "/" in pattern else f"**/{pattern}")
        if len(patterns) > _MOST_PATTERNS or not pattern.strip("*/"):
            return ()
    return tuple(patterns)


def _expanded(pattern: str) -> Iterator[str]:
    found = _CHOICE.search(pattern)
    if found is None:
        yield pattern
        return
    for choice in found[1].split(","):
        yield from _expanded(pattern[: found.start()] + choice.strip() + pattern[found.end() :])
