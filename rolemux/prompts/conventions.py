"""The repository's own rules, which every role is given."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from rolemux.prompts.texts import fragment
from rolemux.tasks.limits import CONVENTIONS_BYTES
from rolemux.text import fenced

_CONVENTION_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")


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
