"""The person's rules for Claude Code that lie outside the repository.

RoleMux runs that program so that it loads no file by itself. They go to no other provider.
"""

import os
from collections.abc import Iterator
from pathlib import Path


def claude_code_files(checkout: Path) -> Iterator[Path]:
    """In the order in which Claude Code loads them. They need not exist."""
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    yield home / "CLAUDE.md"
    yield from sorted((home / "rules").rglob("*.md"))
    for folder in reversed(checkout.parents):
        yield folder / "CLAUDE.md"
        yield folder / "CLAUDE.local.md"


def read_outside(file: Path, checkout: Path, most: int) -> bytes:
    """Empty if it cannot be read, or leads into the checkout, whose rules come from the task's start."""
    try:
        if not file.is_file() or file.resolve().is_relative_to(checkout):
            return b""
        with file.open("rb") as opened:
            return opened.read(most)
    except (OSError, ValueError):
        return b""
