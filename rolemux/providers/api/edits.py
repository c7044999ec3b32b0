"""Turns a model's text into a file's bytes, keeping whatever it could not see or did not mean to change."""

import re
from codecs import BOM_UTF8
from difflib import SequenceMatcher

from rolemux.text import marked, unmarked

_LINE_END = rb"(?:\r\n|\r(?!\n)|(?<!\r)\n)"


class Unwritable(ValueError):
    """The text cannot be put into this file. The message tells the model what to do instead."""


def rewritten(old: bytes, text: str) -> bytes:
    """`text` as the whole content of a file that holds `old`."""
    bom = BOM_UTF8 if old.startswith(BOM_UTF8) else b""
    new = _encoded(text, old).removeprefix(bom)
    return bom + _with_line_ends(new, old.removeprefix(bom), _line_end(old))


def occurrences(data: bytes, text: str) -> list[re.Match[bytes]]:
    """Where `text` is in a file, whatever the line ends of either."""
    lines = re.split(_LINE_END, _encoded(text, data))
    return list(re.finditer(_LINE_END.join(map(re.escape, lines)), data)) if text else []


def replaced(data: bytes, places: list[re.Match[bytes]], text: str) -> bytes:
    new, usual = _encoded(text, data), _line_end(data)
    return places[0].re.sub(lambda place: _with_line_ends(new, place[0], usual), data)


def _encoded(text: str, file: bytes) -> bytes:
    if b"\0" in file:
        raise Unwritable("The file is binary or UTF-16 and cannot be edited. To replace it, delete it first.")
    shown = marked(file)
    if shown.encode() == file:
        return text.encode(errors="backslashreplace")
    # The encoding is not known, and a guess would corrupt the file.
    if unknown := sorted(char for char in set(text) - set(shown) if not char.isascii()):
        raise Unwritable(
            f"The file is not UTF-8, so {unknown[0]!a} cannot be written to it. Copy marks such as ⟦E9⟧ as "
            "read_file shows them, and write any other character outside ASCII as the marks of its bytes."
        )
    return unmarked(text)


def _line_end(data: bytes) -> bytes:
    """The commonest one."""
    pairs = data.count(b"\r\n")
    counts = {b"\n": data.count(b"\n") - pairs, b"\r\n": pairs, b"\r": data.count(b"\r") - pairs}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else b""


def _with_line_ends(new: bytes, old: bytes, usual: bytes) -> bytes:
    """A line that stays, or takes another's place, ends as that one did. Any other gets the usual end."""
    if not usual:
        return new
    old_lines, new_lines = old.splitlines(), new.splitlines()
    old_ends = re.findall(_LINE_END, old)
    ends = [usual] * len(re.findall(_LINE_END, new))
    if set(old_ends) - {usual}:
        for _, start, stop, first, last in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
            for number, end in zip(range(first, min(last, len(ends))), old_ends[start:stop], strict=False):
                ends[number] = end
    return b"".join(line + end for line, end in zip(new_lines, [*ends, b""], strict=False))
