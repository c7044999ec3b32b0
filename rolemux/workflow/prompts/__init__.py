"""The words that roles are given. Each lies in a text file beside this module."""

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePosixPath
from string import Template
from typing import Any

from rolemux.tasks.limits import CONVENTIONS_BYTES
from rolemux.tasks.roles import REVIEWERS, Role
from rolemux.text import fenced

_FOLDER = Path(__file__).parent
_CONVENTION_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")


def _text(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8").strip()


@cache
def _fragments() -> dict[str, Template]:
    _, *parts = re.split(r"^=== (\S+)$", _text("turns.txt"), flags=re.MULTILINE)
    return {name: Template(body.strip()) for name, body in zip(parts[::2], parts[1::2], strict=True)}


def fragment(name: str, /, **values: object) -> str:
    return _fragments()[name].substitute(values)


def reply_schema(role: Role) -> dict[str, Any]:
    """Stored, not derived, because a provider needs it before pydantic has loaded."""
    schema: dict[str, Any] = json.loads(_text(f"{'reviewer' if role in REVIEWERS else role}.schema.json"))
    return schema


def instructions(role: Role, root: Path) -> str:
    verdict_rules = [_text("verdict.md")] if role in REVIEWERS else []
    return "\n\n".join([_text(f"{role}.md"), *verdict_rules, *conventions(root, [""])])


def folder_conventions(root: Path, scope_roots: Iterable[str]) -> list[str]:
    """Those of the folders between the root and a scope."""
    folders = {str(each) for path in map(PurePosixPath, scope_roots) for each in (path, *path.parents)}
    return conventions(root, sorted(folders - {"."}))


def conventions(root: Path, folders: Iterable[str]) -> list[str]:
    found: dict[bytes, str] = {}
    for path in (str(PurePosixPath(folder, name)) for folder in folders for name in _CONVENTION_FILES):
        try:
            real = (root / path).resolve()
            # A cloned link could point at the user's keys, or at a token in .git/config.
            if real.is_relative_to(root) and real.suffix == ".md" and real.is_file():
                with real.open("rb") as file:
                    found.setdefault(file.read(CONVENTIONS_BYTES + 1), path)
        except (OSError, RuntimeError):
            continue
    return [_convention(path, data) for data, path in found.items() if data.strip()]


def _convention(path: str, data: bytes) -> str:
    text = (
        data[:CONVENTIONS_BYTES].decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\0", "")
    )
    cut = f"\n{fragment('conventions-cut', path=path)}" if len(data) > CONVENTIONS_BYTES else ""
    return fragment("conventions", path=path, text=fenced(text, "markdown")) + cut
