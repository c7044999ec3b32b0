"""Separates the tests that a Rust source file holds from its code."""

import re
from collections.abc import Iterator

_TEST_ATTRIBUTE = re.compile(r"#\[\s*(cfg\(\s*(all\(\s*)?test\b|(\w+::)*(test|rstest)\b)")
_OUTER_DOCUMENTATION = ("///", "/**")


def split_tests(source: bytes) -> tuple[bytes, bytes]:
    """The file without its top-level items that only a test build has, and those items."""
    text = source.decode("latin-1")
    code, tests, position = [], [], 0
    for start, end in _test_items(text):
        code.append(text[position:start])
        tests.append(f"\n{text[start:end]}\n")
        position = end
    return "".join([*code, text[position:]]).encode("latin-1"), "".join(tests).encode("latin-1")


def lines_of_tests(source: bytes) -> set[int]:
    """The numbers, from 1, of the lines that those items take."""
    text, lines = source.decode("latin-1"), set[int]()
    for start, end in _test_items(text):
        lines.update(range(text.count("\n", 0, start) + 1, text.count("\n", 0, end) + 2))
    return lines


def _test_items(text: str) -> Iterator[tuple[int, int]]:
    if not _TEST_ATTRIBUTE.search(text):
        return
    bare = _without_strings_and_comments(text)
    start, depth = 0, 0
    for mark in re.finditer(r"[(\[{]|\}\s*;|[)\]};]", bare):
        if mark[0] != ";":
            depth += 1 if mark[0] in "([{" else -1
        if depth:
            continue
        item = bare[start : mark.end()].lstrip()
        if mark[0] == ")" or (mark[0] == "]" and not item.startswith("#!")):
            continue
        if _TEST_ATTRIBUTE.search(item.partition("{")[0]):
            yield mark.end() - len(item), mark.end()
        start = mark.end()


def _without_strings_and_comments(text: str) -> str:
    """Of the same length. An item's documentation leaves a mark, since it must stay with the item."""
    from pygments.lexers.rust import RustLexer
    from pygments.token import Comment, String

    parts = []
    for _, kind, value in RustLexer().get_tokens_unprocessed(f"{text}\n"):
        if kind in String.Doc and value.startswith(_OUTER_DOCUMENTATION):
            parts.append("/".ljust(len(value)))
        elif kind in String or (kind in Comment and kind not in Comment.Preproc):
            parts.append(" " * len(value))
        else:
            parts.append(value)
    return "".join(parts)
