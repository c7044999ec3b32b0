"""Keeps text from users, models and remotes short and harmless, on a terminal and in Markdown."""

import re
from collections.abc import Iterable

# Control characters but tab and newline, bidirectional overrides, and the stand-ins for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")


def printable(text: str) -> str:
    """`text` with everything that could drive a terminal spelt out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def marked(data: bytes) -> str:
    """`data` as UTF-8, with a mark such as ⟦E9⟧ for each byte that is not. No source code has such marks."""
    text = data.decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: f"⟦{ord(byte[0]) & 0xFF:02X}⟧", text)


def unmarked(text: str) -> bytes:
    text = re.sub("⟦([89A-Fa-f][0-9A-Fa-f])⟧", lambda mark: chr(0xDC00 + int(mark[1], 16)), text)
    return text.encode(errors="surrogateescape")


def without_escapes(output: str) -> str:
    """A program's output as plain lines: no colours, and of a line that was redrawn only the last state."""
    lines = _ESCAPE.sub("", output).split("\n")
    return printable("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))


def without_middle(text: str, most: int) -> str:
    """The end of an output says more than its beginning, so more of it is kept."""
    if len(text) <= most:
        return text
    head, tail = text[: most // 4], text[-(most - most // 4) :]
    return f"{head}\n[... {counted(len(text) - most, 'character')} cut here ...]\n{tail}"


def one_line(text: str, width: int = 80) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 8) -> str:
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that `text` cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def closest_spelling(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word.lower(), list(choices), n=1, cutoff=0.5)), None)


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the closest spelling; "" when none is close."""
    close = closest_spelling(word, choices)
    return f" Did you mean {close!r}?" if close else ""


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def megabytes(size: int) -> str:
    return f"{max(size / 1e6, 0.1):,.1f} MB"
