"""Keeps a command from testing the person's checkout instead of the task's worktree."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rolemux.process.environment import worker_env
from rolemux.process.worktree_env import for_commands, is_installed

# Each keeps a Python from loading the hook that turns its imports.
_DROPS_THE_HOOK = re.compile(
    r"\bPYTHONPATH\s*[:?]?=(?![^\s;]*\$[({]?PYTHONPATH)|\bunset\s+PYTHONPATH|\benv\s+(-i|-u\s*PYTHONPATH)"
    r"|\bpython[\d.]*(\s+-\w+)*\s+-[a-zA-Z]*[IE]"
)
_PATH = re.compile(
    r"""(?:(?P<home>(?<![^\s=:;&|(])~|"\$HOME"|"\$\{HOME\}"|\$HOME|\$\{HOME\})|(?<![\w./}-]))"""
    r"""(?P<path>/[^\s'";:&|)]*)"""
)
_TASK_RUNNERS = {"make": "[Mm]akefile", "just": "[Jj]ustfile", "npm": "package.json"}
_MOST_SCRIPT_BYTES = 256 * 1024


def in_the_tree(command: str, checkout: Path, worktree: Path) -> str:
    """The command, with each path into the checkout replaced by the worktree's.

    An installed program stays as it is named, if the worktree has no copy of it.
    """
    for start, end, path in reversed(list(_paths_into(checkout, command, worktree))):
        twin = worktree / path.relative_to(checkout)
        if os.path.lexists(twin) or not is_installed(path, checkout):
            rest = str(path).removeprefix(str(checkout)) + ("/" if command[end - 1] == "/" else "")
            command = command[:start] + _quoted(str(worktree), command[:start]) + rest + command[end:]
    return command


def way_to_the_checkout(command: str, checkout: Path, worktree: Path) -> str | None:
    """How a command outside the sandbox would still test the checkout and how to mend that, or None."""
    outside = []
    for text in _texts(command, worktree):
        outside += [path for _, _, path in _paths_into(checkout, text, worktree)]
    if not all(is_installed(path, checkout) for path in outside):
        return (
            "It names the checkout's own folder, or runs a script that does. Use a path that is relative to "
            "the repository's root."
        )
    if not any(map(_DROPS_THE_HOOK.search, _texts(command, worktree))):
        return None
    for environment in _environments(outside, worktree):
        if _installs(environment, checkout):
            return (
                f"It replaces or ignores PYTHONPATH, and {environment} has an editable install of the "
                'checkout. Give the worktree an environment of its own with `worktree.setup`, such as ["uv '
                'sync"], or keep the variable, as in PYTHONPATH=src:$PYTHONPATH.'
            )
    return None


def _paths_into(checkout: Path, text: str, worktree: Path) -> Iterator[tuple[int, int, Path]]:
    """The start, end and meaning of each, however it is spelled: in full, from HOME, or through a link."""
    # The checkout's own path may hold a space, which would otherwise end it.
    plain = re.sub(
        rf"{re.escape(str(checkout))}(?![\w.-])", lambda found: "/".ljust(len(found[0]), "_"), text
    )
    for found in _PATH.finditer(plain):
        written = text[found.start("path") : found.end()]
        path = Path(f"{Path.home()}{written}" if found["home"] else written)
        if "\0" in written or path.is_relative_to(worktree):
            continue
        # The outermost, since a program in an environment is itself a link that leads out of it.
        for folder in reversed((path, *path.parents)):
            if (real := Path(os.path.realpath(folder))).is_relative_to(checkout):
                yield found.start(), found.end(), real / path.relative_to(folder)
                break


def _quoted(path: str, before: str) -> str:
    """`path` as the shell is to read it after the text `before`, which may have opened a quotation."""
    for quote in ("", '"', "'"):
        with suppress(ValueError):
            shlex.split(before + quote)
            return path if shlex.quote(path) == path else f"{quote}{shlex.quote(path)}{quote}"
    return path


def _texts(command: str, worktree: Path) -> Iterator[str]:
    """The command, and the project's scripts that it plainly runs."""
    yield command
    for word in re.findall(r"[\w./-]+", command):
        files = worktree.glob(_TASK_RUNNERS[word]) if word in _TASK_RUNNERS else [worktree / word]
        for file in files:
            if file.is_relative_to(worktree) and os.path.isfile(file) and file.suffix != ".py":
                with file.open("rb") as script:
                    yield os.fsdecode(script.read(_MOST_SCRIPT_BYTES))


def _environments(named: list[Path], worktree: Path) -> set[Path]:
    path = for_commands(worker_env(), worktree).get("PATH")
    programs = []
    for name in ("python", "python3", "pytest"):
        if found := shutil.which(name, path=path):
            programs.append(Path(found))
    return {program.parent.parent for program in (*programs, *named)}


def _installs(environment: Path, checkout: Path) -> bool:
    mention = re.compile(re.escape(os.fsencode(checkout)) + rb"(?![\w.-])")
    for pattern in ("*.pth", "*.egg-link", "*editable*.py"):
        for file in environment.glob(f"lib*/*/site-packages/{pattern}"):
            if mention.search(file.read_bytes()):
                return True
    return False
