"""The formats in which a repository states its rules for coding agents."""

import re

from msgspec import Struct

from rolemux.config.yaml_text import split_front_matter
from rolemux.text import decode_leniently

FOR_EVERY_ROLE = (
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    ".github/copilot-instructions.md",
    "GEMINI.md",
    # A person's own come last, since they overrule the project's.
    "AGENTS.override.md",
    "CLAUDE.local.md",
)
FOR_REVIEWERS = "REVIEW.md"
# Folders of rules, with the ending of a rule's name.
COLLECTIONS = {".claude/rules": ".md", ".github/instructions": ".instructions.md"}

_MOST_PATTERNS = 200
_CODE = re.compile(
    r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`|<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE
)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s#])+)")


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

    @property
    def is_garbled(self) -> bool:
        """Whether the file has bytes that are not UTF-8. A file that was cut may end in half a character."""
        return "\ufffd" in self.text[:-1]


def parse_rule_file(data: bytes) -> RuleFile:
    """Reads a rule. A bad byte is no error: rules come from a task's base, which nobody can correct."""
    front_matter, text = split_front_matter(decode_leniently(data).replace("\0", ""))
    excluded = re.findall(r"[\w-]+", " ".join(front_matter.values("excludeAgent")))
    return RuleFile(
        text.strip(),
        _patterns(front_matter.values("paths") + front_matter.values("applyTo")),
        for_authors="coding-agent" not in excluded and "cloud-agent" not in excluded,
        for_reviewers="code-review" not in excluded,
    )


def _patterns(values: list[str]) -> tuple[str, ...]:
    """The globs in `values`, from the rule's folder. Empty, for every file, if there are too many."""
    patterns = []
    for glob in _expand(values):
        glob = glob.strip(" \"'").removeprefix("./")
        if not glob:
            continue
        if not glob.strip("*/"):
            return ()
        if "/" in glob:
            patterns.append(glob.strip("/"))
        else:
            # As in .gitignore, a pattern with no slash holds in every folder.
            patterns.append(f"**/{glob}")
    return tuple(patterns)


def _expand(values: list[str]) -> list[str]:
    """Splits `values` at commas and line ends, and expands their braces. Empty if that gives too many."""
    if not values:
        return []
    import bracex

    joined = re.sub(r"\s*[,\n]\s*", ",", ",".join(values).strip())
    if joined.startswith("[") and joined.endswith("]"):
        joined = joined[1:-1]  # A list of bare globs, which YAML could not read.
    try:
        # Within one more pair of braces, the outer commas part the globs.
        return bracex.expand(f"{{{joined},}}", limit=_MOST_PATTERNS)
    except (bracex.ExpansionLimitException, RecursionError):
        return []
