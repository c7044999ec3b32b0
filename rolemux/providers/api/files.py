"""The tools that a model API is given. Their docstrings are what it reads."""

import codecs
import os
import threading
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from rolemux.config.disk import replace_bytes
from rolemux.process.folders import make_folder
from rolemux.providers import shell_tool
from rolemux.providers.api import edits
from rolemux.providers.permissions import Permissions
from rolemux.text import marked

READ_BYTES = 100_000
_MOST_ENTRIES = 1000
_MOST_MATCHES = 200
_LONGEST_LINE = 300
_LARGEST_SEARCHED_BYTES = 2_000_000
_COMMAND_SECONDS = 600


class ToolError(Exception):
    """A call that was refused or failed. The model is told why, and goes on."""


def cut(text: str, limit: int, hint: str = "") -> str:
    """At most `limit` bytes of `text`, and a note if there was more."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    kept = data[:limit].decode(errors="ignore")
    return f"{kept}\n[cut: only the first {limit // 1000} KB are shown, the rest is truncated{hint}]"


class Files:
    """The file tools. They obey the turn's permissions, and never enter a `.git`."""

    def __init__(self, permissions: Permissions, stop: threading.Event) -> None:
        self.permissions, self.stop = permissions, stop
        self.root = Path(permissions.root)
        self.written: list[str] = []
        """Relative paths, for whoever reports them to take away."""

    def locate(self, path: str, *, writing: bool = False, follow: bool = True) -> Path:
        """The real path, or a ToolError. Without `follow`, a symbolic link stands for itself."""
        permissions = self.permissions
        given = self.root / (os.path.expanduser(path) if path.startswith("~/") else path)
        is_link = not follow and given.is_symlink()
        real = permissions.real_path(given.parent) / given.name if is_link else permissions.real_path(given)
        refusal: str | None
        if not writing and real.is_relative_to(permissions.real_path(permissions.scratch)):
            refusal = permissions.refusal_to_read([str(given)])
        elif not real.is_relative_to(self.root):
            refusal = f"{path} is outside the working folder."
        elif ".git" in self.relative(real).lower().split("/"):
            refusal = f"{path} is in git's own folder."
        elif is_link:
            refusal = permissions.refusal_to_unlink(real)
        elif writing:
            refusal = permissions.prepare_write([str(given)])
        else:
            refusal = permissions.refusal_to_read([str(given)])
        if refusal:
            permissions.note_refusal(path, refusal)
            raise ToolError(f"Refused: {refusal}")
        return real

    def relative(self, real: Path) -> str:
        return real.relative_to(self.root).as_posix()

    def existing(self, path: str, *, writing: bool = False, follow: bool = True) -> Path:
        real = self.locate(path, writing=writing, follow=follow)
        # Opening a pipe or a device could hang.
        if not (real.is_file() or real.is_symlink()):
            raise ToolError(f"{path} is not a file." if real.exists() else f"{path} does not exist.")
        return real

    def read_file(self, path: str, start_line: int = 1) -> str:
        """Read a text file, 100 KB at most. `start_line` reads on in a longer one.

        A byte that is not UTF-8 shows as a mark such as ⟦E9⟧. Copy it as it is when you edit.
        """
        with self.existing(path).open("rb") as file:
            for _ in range(start_line - 1):
                if not file.readline():
                    raise ToolError(f"{path} has fewer than {start_line} lines.")
            data = file.read(READ_BYTES + len(codecs.BOM_UTF8) + 1)
        if b"\0" in data:
            raise ToolError(f"{path} is binary or UTF-16, and not UTF-8 text.")
        text = marked(data.removeprefix(codecs.BOM_UTF8))
        next_line = max(start_line, 1) + max(text.encode().count(b"\n", 0, READ_BYTES), 1)
        return cut(text, READ_BYTES, f"; go on with start_line={next_line}")

    def list_directory(self, path: str = ".") -> str:
        """List a folder. The names of folders end in a slash."""
        names = []
        for entry in sorted(self.locate(path).iterdir()):
            if entry.name != ".git":
                names.append(entry.name + ("/" if entry.is_dir() else ""))
        more = len(names) - _MOST_ENTRIES
        note = [f"[cut: {more} more entries]"] if more > 0 else []
        return "\n".join(names[:_MOST_ENTRIES] + note) or "The folder is empty."

    def search(self, text: str, path: str = ".") -> str:
        """Find the lines under `path` that hold `text`: plain text, not a pattern, in any case.

        Files that git ignores are left out.
        """
        if not text:
            raise ToolError("Give the text to look for.")
        start = self.locate(path)
        if not (start.exists() and start.is_relative_to(self.root)):
            raise ToolError(f"{path} does not exist in the working folder.")
        found = list(islice(self._matches(text.casefold(), start), _MOST_MATCHES + 1))
        if len(found) > _MOST_MATCHES:
            found[-1] = f"[cut: only the first {_MOST_MATCHES} matches are shown; narrow the search]"
        return "\n".join(found) or "No match."

    def _matches(self, text: str, start: Path) -> Iterator[str]:
        from rolemux.gitstore.listing import unignored_files

        for file in unignored_files(self.root, start):
            if self.stop.is_set():
                return
            try:
                data = file.read_bytes() if file.stat().st_size <= _LARGEST_SEARCHED_BYTES else b""
            except OSError:
                continue
            content = "" if b"\0" in data else marked(data)
            if text not in content.casefold() or self.permissions.refusal_to_read([str(file)]):
                continue
            for number, line in enumerate(content.split("\n"), 1):
                if text in line.casefold():
                    yield f"{self.relative(file)}:{number}: {line.strip()[:_LONGEST_LINE]}"

    def write_file(self, path: str, content: str) -> str:
        """Create or overwrite a file. Missing folders are created, and a file keeps its line ends."""
        real = self.locate(path, writing=True)
        if real.exists() and not real.is_file():
            raise ToolError(f"{path} is not a file.")
        old = real.read_bytes() if real.exists() else b""
        new = edits.rewritten(old, content)
        if old and new == old:
            return f"{path} is unchanged. To change its line ends or its encoding, delete it first."
        return self._store(real, new)

    def edit_file(self, path: str, old_text: str, new_text: str, replace_all: bool = False) -> str:
        """Replace `old_text` in a file. It must match exactly, and only once unless `replace_all`."""
        real = self.existing(path, writing=True)
        data = real.read_bytes()
        places = edits.occurrences(data, old_text)
        if not places:
            raise ToolError(f"old_text is not in {path}. Read the file and copy the text exactly.")
        if len(places) > 1 and not replace_all:
            raise ToolError(
                f"old_text is in {path} {len(places)} times. Give more of it, or set replace_all."
            )
        return self._store(real, edits.replaced(data, places, new_text))

    def _store(self, real: Path, data: bytes) -> str:
        replace_bytes(real, data)
        self.written.append(self.relative(real))
        return f"Wrote {self.relative(real)}."

    def move_file(self, source: str, destination: str) -> str:
        """Move or rename one file. The destination must not exist."""
        old = self.existing(source, writing=True, follow=False)
        new = self.locate(destination, writing=True, follow=False)
        changes_case = str(old).lower() == str(new).lower() and new.name not in os.listdir(old.parent)
        if os.path.lexists(new) and not changes_case:
            raise ToolError(f"{destination} exists. Delete it first.")
        make_folder(new.parent)
        old.rename(new)
        self.written += [self.relative(old), self.relative(new)]
        return f"Moved {self.relative(old)} to {self.relative(new)}."

    def delete_file(self, path: str) -> str:
        """Delete one file."""
        real = self.existing(path, writing=True, follow=False)
        real.unlink()
        self.written.append(self.relative(real))
        return f"Deleted {self.relative(real)}."


def role_tools(files: Files) -> list[Callable[..., str]]:
    """The tools of a task's role."""

    def shell(command: str, timeout_seconds: int = _COMMAND_SECONDS) -> str:
        return shell_tool.run_command(files.permissions, command, timeout_seconds, files.stop)

    shell.__doc__ = shell_tool.DESCRIPTION
    tools: list[Callable[..., str]] = [files.read_file, files.list_directory, files.search]
    if files.permissions.scope:
        tools += [files.write_file, files.edit_file, files.move_file, files.delete_file]
    if files.permissions.shell:
        tools.append(shell)
    return tools
