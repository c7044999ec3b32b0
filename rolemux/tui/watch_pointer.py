"""Points at one changed line of a diff, so that feedback can name its file and line."""

import re
from collections.abc import Iterator
from itertools import accumulate

from rich.console import Console
from rich.text import Text

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


class Pointer:
    def __init__(self, diff: Text) -> None:
        self._lines = list(diff.split("\n", allow_blank=True))
        self._places = dict(_places([line.plain for line in self._lines]))
        self._rows: dict[int, list[int]] = {}
        self._at: int | None = None

    @property
    def place(self) -> str:
        """`path:line`, or "" while it points nowhere."""
        return "" if self._at is None else self._places[self._at]

    def move(self, step: int, console: Console, width: int, visible: range) -> int:
        """Goes on from the marked line if that is in sight, else from the page. Returns its row."""
        if width not in self._rows:
            self._rows[width] = [0, *accumulate(len(line.wrap(console, width)) for line in self._lines)]
        rows = self._rows[width]
        row = visible.start - 1 if step > 0 else visible.stop
        if self._at is not None and rows[self._at] in visible:
            row = rows[self._at]
        ahead = (at for at in list(self._places)[::step] if (rows[at] - row) * step > 0)
        self._at = next(ahead, self._at)
        return visible.start if self._at is None else rows[self._at]

    def marked(self) -> Text:
        lines = [line.copy() if at == self._at else line for at, line in enumerate(self._lines)]
        if self._at is not None:
            lines[self._at].stylize("reverse")
        return Text("\n").join(lines)


def _places(lines: list[str]) -> Iterator[tuple[int, str]]:
    """A removed line has the number of the line that now stands in its place."""
    path, number = "", None
    for at, line in enumerate(lines):
        if line.startswith("diff "):
            number = None
        elif hunk := _HUNK.match(line):
            number = max(int(hunk[1]), 1)
        elif number is None and line.startswith(("--- ", "+++ ")) and line[4:] != "/dev/null":
            path = line[4:].rstrip().strip('"')[2:]
        elif number is not None:
            if line.startswith(("+", "-")):
                yield at, f"{path}:{number}"
            number += line.startswith(("+", " "))
