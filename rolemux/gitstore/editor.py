"""The person's own editor."""

import subprocess
import tempfile
from pathlib import Path

from rolemux.config.disk import read_text
from rolemux.errors import RoleMuxError
from rolemux.gitstore.git import git


def edit(file: Path) -> None:
    """Opens `file` in the editor that git would use, and waits for it."""
    editor = git(Path.cwd(), "var", "GIT_EDITOR").decode().strip()
    if code := subprocess.call(["sh", "-c", f'{editor} "$@"', editor, file]):
        message = (
            f"The editor, {editor}, ended with {code}, so nothing was sent. What you saved is in {file}."
        )
        raise RoleMuxError("USAGE", f"{message} To use another editor, set GIT_EDITOR.")


def written_in_editor() -> str:
    """What the person writes into a new file in their editor. The file stays if it cannot be used."""
    with tempfile.NamedTemporaryFile(prefix="rolemux-", suffix=".md", delete=False) as made:
        file = Path(made.name)
    edit(file)
    text = read_text(file, code="USAGE")
    file.unlink()
    return text
