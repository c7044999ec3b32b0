"""Turns bytes into text, and keeps text short and harmless on a terminal and in Markdown."""

import locale
import re
from collections.abc import Iterable

from rolemux.errors import RoleMuxError

# Control characters but tab and newline, bidirectional overrides, and the stand-ins for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")


def decode_text(data: bytes, name: str, code: str = "USAGE") -> str:
    """The text of a file that a person wrote, with LF line ends. `name` and `code` are for the error.

    It is read as UTF-8, unless a byte-order mark says UTF-16.
    """
    try:
        return _decode(data, errors="strict")
    except UnicodeDecodeError:
        raise RoleMuxError(code, f"{name} is not UTF-8 text. Save it as UTF-8 and try again.") from None


def decode_leniently(data: bytes) -> str:
    """Like `decode_text`, but a bad byte becomes U+FFFD. For another program's file, or a part of a file."""
    return _decode(data, errors="replace")


def _decode(data: bytes, errors: str) -> str:
    import webencodings

    text, _ = webencodings.decode(data, "utf-8", errors=errors)
    return re.sub("\r\n?", "\n", text)


def encodable(text: str) -> str:
    """`text` with a question mark for each lone surrogate, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """`text` with everything that could drive a terminal spelt out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def marked(data: bytes) -> str:
    """`data` as UTF-8, with a mark such as ⟦E9⟧ for each byte that is not. No source code has such marks."""
    text = data.decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: f"⟦{ord(byte[0]) & 0xFF:02X}⟧", text)


def unmarked(text: str) -> bytes:
    """The bytes that `marked` made `text` from."""
    text = re.sub("⟦([89A-Fa-f][0-9A-Fa-f])⟧", lambda mark: chr(0xDC00 + int(mark[1], 16)), text)
    return text.encode(errors="surrogateescape")


def without_escapes(output: str) -> str:
    """A program's output as plain lines: no colours, and of a line that was redrawn only the last state."""
    lines = _ESCAPE.sub("", output).split("\n")
    return printable("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))


def without_middle(text: str, most: int) -> str:
    """`text` cut to `most` characters. More of the end is kept, since it says more than the beginning."""
    if len(text) <= most:
        return text
    head, tail = text[: most // 4], text[-(most - most // 4) :]
    return f"{head}\n[... {counted(len(text) - most, 'character')} cut here ...]\n{tail}"


def one_line(text: str, width: int = 80) -> str:
    line = printable(" ".join(text.split()))
    if len(line) <= width:
        return line
    return line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 file" and "2 files"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def listed(names: Iterable[str], most: int = 8) -> str:
    """The first names, joined by commas, and how many more there are."""
    every = list(names)
    shown = ", ".join(every[:most])
    if len(every) <= most:
        return shown
    return f"{shown} and {len(every) - most} more"


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that `text` cannot close."""
    longest_run = max(re.findall("`{3,}", text), key=len, default="``")
    fence = longest_run + "`"
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def closest_spelling(word: str, choices: Iterable[str], likeness: float = 0.5) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word.lower(), list(choices), n=1, cutoff=likeness)), None)


def nearest(word: str, choices: Iterable[str], likeness: float = 0.5) -> str:
    """A sentence, with a leading space, that offers the closest spelling; "" when none is close."""
    close = closest_spelling(word, choices, likeness)
    return f" Did you mean {close!r}?" if close else ""


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    if minutes:
        return f"{minutes}m {rest:02}s"
    return f"{rest}s"


def megabytes(size: int) -> str:
    return f"{max(size / 1e6, 0.1):,.1f} MB"


def from_the_locale(text: str) -> str:
    """An argument's text. Arguments are read as UTF-8, so one that is not is read again by the locale."""
    if not re.search("[\udc80-\udcff]", text):
        return text
    return text.encode(errors="surrogateescape").decode(locale.getencoding(), "replace")
