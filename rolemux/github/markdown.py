"""Keeps the words of people and models from acting on GitHub, and from hiding there."""

import re
from collections.abc import Iterable

from rolemux.text import one_line, printable

# Mentions, references to issues, HTML, entities, links and images.
_ACTS = re.compile(
    r"@(?=\w)|#(?=\d)|\bGH(?=-\d)|<(?=[\w/!?])|&(?=#?\w+;)|\](?=[(\[:])|:(?=//)|\bwww(?=\.)", re.I
)
_CODE_OR_COMMENT = re.compile(r"(^```[^`\n]*\n.*?^```|`[^`\n]+`)|<!--.*?(?:-->|\Z)", re.DOTALL | re.MULTILINE)
_TICK = re.compile(r"([-*+.)][ \t]+)\[[xX]\](?![(\[])")


def as_shown(markdown: str) -> str:
    """`markdown` without its HTML comments, which a model would read though no person has seen them."""
    return _CODE_OR_COMMENT.sub(r"\1", markdown)


def inert(text: str) -> str:
    """`text` with its mentions, references and links broken by an invisible word joiner.

    Unlike an escape, that also stops bots, which read no Markdown.
    """
    return _ACTS.sub("\\g<0>\u2060", printable(text))


def unticked(markdown: str) -> str:
    """`markdown` with every box of its task lists empty, since a tick is a person's word."""
    return _TICK.sub(r"\1[ ]", markdown)


def bullets(lines: Iterable[str]) -> str:
    """A list with one short line for each item."""
    return "\n".join(f"- {one_line(line, 600)}" for line in lines)


def block(text: str, most: int = 5000) -> str:
    """`text` as a quotation, whose end also ends any list or code block that it leaves open."""
    lines = [f"> {line}".rstrip() for line in inert(text.strip()).split("\n")]
    whole = "\n".join(lines)
    return whole if len(whole) <= most else f"{whole[:most]}…"
