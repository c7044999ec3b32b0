"""Reads YAML: a whole file, or the front matter of a Markdown file."""

import re
from typing import Any, Literal

from msgspec import Struct

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_TOP_KEY = re.compile(r"""^["']?([\w-]+)["']? *:""", re.MULTILINE)


class BadYaml(Exception):
    """Text that is not YAML. The message gives the line and the fault, and never quotes a value."""


def parse_yaml(text: str, loader: Literal["safe", "base"] = "safe") -> Any:
    """The data in `text`. The base loader reads every value as a string."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    # An example that is copied from a web page is indented with no-break spaces.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    try:
        return YAML(typ=loader, pure=True).load(text)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise BadYaml(_describe(error)) from None


def _describe(error: Exception) -> str:
    """The parser's message without the parts that quote the file, which may hold an API key."""
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return "not valid YAML"
    problem = getattr(error, "problem", None) or ""
    if "'\\t'" in problem:
        problem = "indent with spaces, not tabs"
    elif "'`'" in problem:
        problem = "a backtick, as of a Markdown fence, cannot stand there"
    problem = re.sub(r" with value .*| '[^']{16,}'", "", problem, flags=re.DOTALL)
    return f"not valid YAML at line {mark.line + 1}: {problem}"


class FrontMatter(Struct, frozen=True):
    """The settings at the top of a Markdown file.

    Each key is read on its own. People write values that are not YAML, such as a bare `**/*.ts`, and one
    of those must not cost the others.
    """

    sources: dict[str, str]
    """For each key, all that stands between its colon and the next key."""

    def values(self, key: str) -> list[str]:
        """The items of a list, or a single value. Empty if the key is absent."""
        source = self.sources.get(key, "")
        if not source.strip():
            return []
        try:
            value = parse_yaml(f"key: {source}", "base")["key"]
        except BadYaml:
            value = None
        if isinstance(value, str):
            return [value]
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return value
        return _bare_lines(source)


def _bare_lines(source: str) -> list[str]:
    """A value that is not YAML, line by line, without comments, dashes and quotes."""
    lines = []
    for line in re.sub(r"\s#.*", "", source).splitlines():
        bare = line.strip().removeprefix("- ").strip(" \"'")
        if bare:
            lines.append(bare)
    return lines


def split_front_matter(markdown: str) -> tuple[FrontMatter, str]:
    """A file's front matter, which may be empty, and the text after it."""
    found = _FRONT_MATTER.match(markdown)
    if found is None or not _TOP_KEY.search(found[1] or ""):
        return FrontMatter({}), markdown
    _, *parts = _TOP_KEY.split(found[1])
    sources = dict(zip(parts[::2], parts[1::2], strict=True))
    return FrontMatter(sources), markdown[found.end() :]
