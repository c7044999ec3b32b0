"""Finds a command that would test the person's checkout in spite of all that a worktree turns.

Also lends the checkout's Python environment to a command that cannot harm it.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from rolemux.process.environment import worker_env
from rolemux.process.worktree_env import for_commands, is_environment

# Each keeps a Python from loading the hook that turns its imports.
_DROPS_THE_HOOK = re.compile(
    r"\bPYTHONPATH\s*[:?]?=(?![^\s;]*\$[({]?PYTHONPATH)|\bunset\s+PYTHONPATH|\benv\s+(-i|-u\s*PYTHONPATH)"
    r"|\bpython[\d.]*(\s+-\w+)*\s+-[a-zA-Z]*[IE]"
)
# Each may point the environment's editable install at the folder that it runs in.
_MAY_INSTALL = re.compile(r"\b(install|develop|sync|uv|poetry|pdm|pipenv|hatch)\b")
_PROGRAMS_FOLDER = re.compile(r"(?<![^\s;&|(])([\w.][\w./-]*?)(?=/bin/)")
_HOME = re.compile(r"""(?<![^\s=:;&|(])~(?=/)|"?\$(HOME|\{HOME\})"?(?=/)""")
_REST_OF_A_PATH = r"""[^\s'";:&|)]*"""
_TASK_RUNNERS = {"make": "[Mm]akefile", "just": "[Jj]ustfile", "npm": "package.json"}
_MOST_SCRIPT_BYTES = 256 * 1024


def way_to_the_checkout(command: str, checkout: Path, worktree: Path) -> str | None:
    """What is wrong and how to mend it, or None."""
    outside = [path for path in _paths_into(checkout, command) if not path.is_relative_to(worktree)]
    if not all(_is_installed(path, checkout) for path in outside):
        return "It names the checkout's own folder. Use a path that is relative to the repository's root."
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


def with_borrowed_environment(command: str, checkout: Path, worktree: Path) -> str:
    """Has `.venv/bin/pytest` use the checkout's environment, if the worktree has none."""
    if any(map(_MAY_INSTALL.search, _texts(command, worktree))):
        return command

    def borrowed(folder: re.Match[str]) -> str:
        is_lacking = is_environment(checkout / folder[0]) and not is_environment(worktree / folder[0])
        return shlex.quote(str(checkout / folder[0])) if is_lacking else folder[0]

    return _PROGRAMS_FOLDER.sub(borrowed, command)


def _paths_into(checkout: Path, command: str) -> list[Path]:
    """However they are spelled: in full, from the home folder, or through a link."""
    command = _HOME.sub(lambda _: str(Path.home()), command)
    in_full = re.findall(rf"{re.escape(str(checkout))}(?![\w.-]){_REST_OF_A_PATH}", command)
    paths = [Path(each) for each in in_full]
    for path in map(Path, re.findall(rf"(?<![\w./-])/{_REST_OF_A_PATH}", command)):
        # The outermost, since a program in an environment is itself a link that leads out of it.
        for folder in reversed((path, *path.parents)):
            if (real := Path(os.path.realpath(folder))).is_relative_to(checkout):
                paths.append(real / path.relative_to(folder))
                break
    return paths


def _is_installed(path: Path, checkout: Path) -> bool:
    folders = (each for each in (path, *path.parents) if checkout in each.parents)
    return any(each.name == "node_modules" or is_environment(each) for each in folders)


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
    programs = [
        Path(found) for name in ("python", "python3", "pytest") if (found := shutil.which(name, path=path))
    ]
    return {program.parent.parent for program in (*programs, *named)}


def _installs(environment: Path, checkout: Path) -> bool:
    mention = re.compile(re.escape(os.fsencode(checkout)) + rb"(?![\w.-])")
    patterns = ("*.pth", "*.egg-link", "*editable*.py")
    files = (file for pattern in patterns for file in environment.glob(f"lib*/*/site-packages/{pattern}"))
    return any(mention.search(file.read_bytes()) for file in files)
