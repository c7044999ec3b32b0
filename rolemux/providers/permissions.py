"""What a turn may write and run, for the programs that ask before each tool call. Paths count as resolved."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

from rolemux.providers.protocol import Turn
from rolemux.tasks.scope import Scope

_READ_ONLY = "This turn is read-only: it changes no file and runs no command."
# Program: the one-letter options that it may have.
_FILE_COMMANDS = {"mkdir": "pv", "mv": "fnv", "rm": "dfrRv", "rmdir": "v"}
_QUOTED = r"""'[^']*'|"[^"$`\\!]*\""""
_LITERAL_WORDS = re.compile(rf"(?:[\w./@%+=:, -]|{_QUOTED})+")
_CD_FIRST = re.compile(r"cd (.+?) *&& *(.+)", re.DOTALL)


class Permissions(Struct, frozen=True):
    """Each `refusal_…` gives the reason to tell the model, or None to allow."""

    root: str
    scope: Scope | None
    commands: tuple[str, ...] = ()
    has_tools: bool = True
    scratch: str = ""
    """Readable too: a diff too large for the prompt lies there."""

    @classmethod
    def of(cls, turn: Turn) -> Self:
        has_tools = turn.tools != ()
        scope = turn.write_scope if has_tools else None
        return cls(str(turn.root), scope, turn.commands, has_tools, str(turn.scratch))

    @classmethod
    def of_hook(cls) -> Self:
        """In the process that `hook_command` starts."""
        return msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=cls)

    def hook_command(self, module: str, folder: Path) -> str:
        """A shell command that runs `module` with these permissions, which are saved in `folder`."""
        saved = folder / "permissions.json"
        saved.write_bytes(msgspec.json.encode(self))
        # Neither the import path nor a relative PYTHONPATH may reach the repository's files.
        return "cd / && " + shlex.join([sys.executable, "-P", "-m", module, str(saved)])

    @property
    def shell_rules(self) -> str:
        checks = "".join(f"\n- {command}" for command in self.commands)
        return (
            "The shell takes one command at a time, in the repository's root: mkdir, mv, rm or rmdir, "
            "on paths inside the scope, written out without wildcards."
            + (f" It also runs these, exactly as written:{checks}" if checks else "")
        )

    def refusal_to_read(self, paths: list[str]) -> str | None:
        if not self.has_tools:
            return "This turn has no tools."
        readable = (Path(self.root), self._real(self.scratch))
        outside = [path for path in paths if not any(map(self._real(path).is_relative_to, readable))]
        return f"{outside[0]} is outside the repository." if outside else None

    def refusal_to_write(self, paths: list[str]) -> str | None:
        if not paths:
            return "This edit names no file."
        return self._refusal_to_change([self._real(path) for path in paths])

    def refusal_to_run(self, command: str, folder: str = "") -> str | None:
        if self.scope is None:
            return _READ_ONLY
        command = command.strip()
        if self._real(folder) != Path(self.root):
            return self.shell_rules
        if command in map(str.strip, self.commands):
            return None
        if (cd := _CD_FIRST.fullmatch(command)) and len(target := _words(cd[1])) == 1:
            return self.refusal_to_run(cd[2], target[0])
        program, *arguments = _words(command) or [""]
        operands = _operands(arguments, _FILE_COMMANDS[program]) if program in _FILE_COMMANDS else []
        if len(operands) < (2 if program == "mv" else 1):
            return self.shell_rules
        if program == "mv":
            return self._refusal_to_move(operands[:-1], operands[-1])
        if program == "mkdir":
            return self._refusal_to_change([p for p in map(self._real, operands) if not self._leads_in(p)])
        return self._refusal_to_change([file for path in operands for file in self._files(self._entry(path))])

    def _refusal_to_move(self, sources: list[str], destination: str) -> str | None:
        changed = []
        for source in map(self._entry, sources):
            folder = self._real(destination)
            target = folder / source.name if folder.is_dir() else self._entry(destination)
            for file in self._files(source):
                changed += [file, target / file.relative_to(source)]
        return self._refusal_to_change(changed)

    def _refusal_to_change(self, paths: list[Path]) -> str | None:
        if self.scope is None:
            return _READ_ONLY
        for path in paths:
            if not self.scope.covers(self._relative(path)):
                return f"{self._relative(path)} is outside the scope: {', '.join(self.scope.entries)}."
        return None

    def _leads_in(self, folder: Path) -> bool:
        """Whether a file of the scope could lie below `folder`."""
        assert self.scope
        roots = [Path(self.root, root) for root in self.scope.roots]
        related = any(root.is_relative_to(folder) or folder.is_relative_to(root) for root in roots)
        return related and Scope(("**",)).covers(self._relative(folder))

    def _files(self, entry: Path) -> list[Path]:
        """What goes when `entry` is moved or removed."""
        if entry.is_symlink() or not entry.is_dir() or not self._leads_in(entry):
            return [entry]
        return [file for child in entry.iterdir() for file in self._files(child)]

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    def _real(self, path: str) -> Path:
        # A tool that expands `~` writes elsewhere than one that does not; judge by the worse case.
        return Path(os.path.realpath(os.path.join(self.root, os.path.expanduser(path))))

    def _entry(self, path: str) -> Path:
        """`mv` and `rm` act on a symlink itself, unless a slash follows it."""
        folder, name = os.path.split(path)
        return self._real(path) if name in ("", ".", "..") else self._real(folder) / name


def _words(command: str) -> list[str]:
    """[] unless the shell would take every word literally."""
    return shlex.split(command) if _LITERAL_WORDS.fullmatch(command) else []


def _operands(arguments: list[str], options: str) -> list[str]:
    """[] when there is an option beyond `options`."""
    operands: list[str] = []
    for index, word in enumerate(arguments):
        if word == "--":
            return operands + arguments[index + 1 :]
        if not word.startswith("-"):
            operands.append(word)
        elif operands or not re.fullmatch(f"-[{options}]+", word):
            return []
    return operands
