"""Draws docs/images/run.svg from a run in the demo's shell: .venv/bin/python -m scripts.demo_picture"""

import io
import os
import re
import sys
import tempfile
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

from scripts.demo_model import STEERING
from tests.support.terminal import on_a_terminal
from tests.support.waiting import wait_until

ROOT = Path(__file__).resolve().parents[1]
COMMAND = 'rolemux run "Fix the failing tests" --quick'
COLUMNS = 104
WITHOUT_WEB_FONTS = re.sub(r"@font-face \{\{.*?\}\}", "", CONSOLE_SVG_FORMAT, flags=re.DOTALL)


def screen():
    rolemux = Path(sys.executable).with_name("rolemux")
    demo = [sys.executable, ROOT / "scripts" / "demo", "--shell", "--rolemux", rolemux]
    with tempfile.TemporaryDirectory() as folder:
        env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TMPDIR": folder}
        with on_a_terminal(demo, env=env, columns=COLUMNS) as terminal:
            terminal.wait_for("demo$")
            terminal.enter(COMMAND)
            wait_until(lambda: "implementer ·" in "".join(terminal.lines()))
            terminal.type(f"{STEERING}\r")
            if terminal.wait_for("the diff:", "demo$") != "the diff:":
                sys.exit("\n".join(["The run did not reach its gate:", *terminal.lines()]))
            return [Text.from_ansi(line) for line in terminal.lines(coloured=True)]


def shortened(lines):
    """Keeps the steering, the reviewer's finding and the gate."""

    def at(words):
        return next(number for number, line in enumerate(lines) if words in line.plain)

    parts = [
        lines[at("Ask the implementer") : at("Implemented")],
        lines[at("A cent is lost") : at("Round 1") + 1],
        lines[at("repro: passes") :],
    ]
    shown = [Text(f"$ {COMMAND}", "bold")]
    for part in parts:
        shown += [Text("…", "dim"), *part]
    return shown


if __name__ == "__main__":
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(*shortened(screen()), sep="\n")
    title = "A real run, with a scripted model"
    picture = ROOT / "docs" / "images" / "run.svg"
    console.save_svg(str(picture), title=title, code_format=WITHOUT_WEB_FONTS, unique_id="run")
