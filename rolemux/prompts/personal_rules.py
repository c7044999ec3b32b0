"""The person's rules for one agent CLI, which lie outside the repository and go to no other provider.

RoleMux runs Claude Code and Copilot so that they load no such file. The others load theirs by themselves.
"""

import os
from collections.abc import Iterator
from pathlib import Path


def personal_files(provider: str, checkout: Path) -> Iterator[Path]:
    """The most general first. They need not exist."""
    if provider == "claude":
        home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        yield home / "CLAUDE.md"
        yield from sorted((home / "rules").rglob("*.md"))
        for folder in reversed(checkout.parents):
            yield folder / "CLAUDE.md"
            yield folder / "CLAUDE.local.md"
    elif provider == "copilot":
        home = Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")
        yield home / "copilot-instructions.md"
        yield from sorted((home / "instructions").rglob("*.instructions.md"))


def read_outside(file: Path, checkout: Path, most: int) -> bytes:
    """Empty if it cannot be read, or leads into the checkout, whose rules come from the task's start."""
    try:
        if not file.is_file() or file.resolve().is_relative_to(checkout):
            return b""
        with file.open("rb") as opened:
            return opened.read(most)
    except (OSError, ValueError):
        return b""
