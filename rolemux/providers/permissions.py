"""What a turn may write and run, for the programs that ask before each tool call. Paths count as resolved."""

import os
import re
import shlex
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

from rolemux.providers.protocol import Turn
from rolemux.sandbox import files
from rolemux.sandbox.forbidden import Forbidden, matches
from rolemux.sandbox.policy import Policy
from rolemux.sandbox.shell import Shell
from rolemux.sandbox.vendor_rules import forbidden_for
from rolemux.tasks.scope import Scope, root_of

_READ_ONLY = "This turn is read-only."
_FORBIDDEN = "A deny rule of the user or the project forbids"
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
    forbidden: Forbidden = Forbidden()
    shell: Shell | None = None
    """With one, any command may run, by way of `line_for`."""

    @classmethod
    def of(cls, turn: Turn) -> Self:
        has_tools = turn.tools != ()
        scope = turn.write_scope if has_tools else None
        provider, shell = turn.profile.provider, None
        if turn.sandbox and has_tools:
            own = turn.commands if scope else ()
            shell = Shell.of(
                turn.sandbox, turn.root, scope, turn.scratch, provider=provider, own_commands=own
            )
        forbidden = shell.policy.forbidden if shell else forbidden_for(provider, turn.root, scope)
        return cls(str(turn.root), scope, turn.commands, has_tools, str(turn.scratch), forbidden, shell)

    @classmethod
    def of_hook(cls) -> Self:
        """In the process that `hook_command` starts."""
        return msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=cls)

    def hook_arguments(self, module: str, folder: Path) -> list[str]:
        """A program that runs `module` with these permissions, which are saved in `folder`."""
        saved = folder / "permissions.json"
        saved.write_bytes(msgspec.json.encode(self))
        # In a worktree of RoleMux's own repository, Python would load the task's version of `module`.
        return ["/usr/bin/env", "ROLEMUX_WORKTREE=", sys.executable, "-P", "-m", module, str(saved)]

    def hook_command(self, module: str, folder: Path) -> str:
        # Neither the import path nor a relative PYTHONPATH may reach the repository's files.
        return "cd / && " + shlex.join(self.hook_arguments(module, folder))

    @property
    def confinement(self) -> Policy | None:
        """None unless commands run inside a sandbox."""
        return self.shell.policy if self.shell and self.shell.policy.sandbox.confines else None

    def shell_opened(self) -> AbstractContextManager[None]:
        """Around the whole turn."""
        return self.shell.opened() if self.shell else nullcontext()

    def line_for(self, command: str) -> str:
        """What to run in place of a command that was allowed."""
        return self.shell.line_for(command) if self.shell else command

    def is_temporary(self, path: str | Path) -> bool:
        return self.shell is not None and self._real(str(path)).is_relative_to(self.shell.policy.temporary)

    @property
    def may_search(self) -> bool:
        """A vendor's search tool would look into files that are forbidden. The shell's cannot."""
        starts = [Path(root_of(pattern) or "/") for pattern in self.forbidden.reads]
        is_near = any(start.is_relative_to(self.root) or start in Path(self.root).parents for start in starts)
        return self.has_tools and not (self.shell and is_near)

    @property
    def listed_commands(self) -> str:
        checks = "".join(f"\n- {command}" for command in self.commands)
        return (
            "The shell takes one command at a time, in the repository's root: mkdir, mv, rm or rmdir, "
            "on paths inside the scope, written out without wildcards."
            + (f" It also runs these, exactly as written:{checks}" if checks else "")
        )

    def refusal_to_read(self, paths: list[str]) -> str | None:
        if not self.has_tools:
            return "This turn has no tools."
        return next(filter(None, map(self._refusal_to_read, paths)), None)

    def refusal_to_search(self, folder: str) -> str | None:
        """Only the shell can leave out the keys that some other folder may hold."""
        if self.shell and self._real(folder).is_dir() and not self._own_folder_of(self._real(folder)):
            return f"{folder} is outside the repository. Search it with the shell."
        return self.refusal_to_read([folder])

    def _refusal_to_read(self, path: str) -> str | None:
        real = self._real(path)
        if matches(self.forbidden.reads, real) or matches(self.forbidden.reads, Path(self.root, path)):
            return f"{_FORBIDDEN} reading {path}."
        own = self._own_folder_of(real)
        if not self.shell:
            return None if own else f"{path} is outside the repository."
        return files.refusal_to_read(self.shell.policy, path)

    def _own_folder_of(self, real: Path) -> Path | None:
        folders = [Path(self.root), self._real(self.scratch)]
        folders += [self.shell.policy.temporary] if self.shell else []
        return next(filter(real.is_relative_to, folders), None)

    def refusal_to_write(self, paths: list[str]) -> str | None:
        if not paths:
            return "This edit names no file."
        return self._refusal_to_change([self._real(path) for path in paths if not self.is_temporary(path)])

    def refusal_to_run(self, command: str, folder: str = "") -> str | None:
        if rule := self.forbidden.rule_against(command):
            return f"{_FORBIDDEN} `{rule}`."
        if self.shell:
            return None
        if self.scope is None:
            return _READ_ONLY
        command = command.strip()
        if self._real(folder) != Path(self.root):
            return self.listed_commands
        if command in map(str.strip, self.commands):
            return None
        if (cd := _CD_FIRST.fullmatch(command)) and len(target := _words(cd[1])) == 1:
            return self.refusal_to_run(cd[2], target[0])
        program, *arguments = _words(command) or [""]
        operands = _operands(arguments, _FILE_COMMANDS[program]) if program in _FILE_COMMANDS else []
        if len(operands) < (2 if program == "mv" else 1):
            return self.listed_commands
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
        for path in paths:
            if self.shell and (not path.is_relative_to(self.root) or "$TMPDIR" in path.parts):
                return (
                    f"{path} is outside the repository. Temporary files go in {self.shell.policy.temporary}."
                )
            if self.scope is None:
                return _READ_ONLY
            if matches(self.forbidden.writes + self.forbidden.reads, path):
                return f"{_FORBIDDEN} changing {self._relative(path)}."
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
