"""Keeps a set-up from installing into a Python environment outside the worktree."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rolemux.process.worktree_env import is_environment

# In the first lines of a program such as pip, or in the script that activates the environment.
_NAMED_ENVIRONMENT = re.compile(
    rb"""^(?:#!|'''exec' "?)(/.+?)/bin/python|^\s*(?:export )?VIRTUAL_ENV=["']?(/[^"'\n]+)""", re.MULTILINE
)
_START_BYTES = 4096


@contextmanager
def only_its_own_environments(worktree: Path) -> Iterator[None]:
    """A link to another one is away meanwhile, and comes back unless the set-up has filled its place."""
    folders = (*worktree.glob("*"), *worktree.glob("*/*"))
    found = [each for each in folders if is_environment(each) and each.parent.resolve() == each.parent]
    links = {each: each.readlink() for each in found if not each.resolve().is_relative_to(worktree)}
    for environment in found:
        if not environment.is_symlink():
            _make_its_own(environment)
    for link in links:
        link.unlink()
    try:
        yield
    finally:
        for link, target in links.items():
            if not os.path.lexists(link) and link.parent.is_dir():
                link.symlink_to(target)


def _make_its_own(environment: Path) -> None:
    """The programs of a copy, such as git makes of a committed one, still start the original's Python."""
    for program in environment.glob("bin/*"):
        if not program.is_file() or program.resolve() != program:
            continue
        with program.open("rb") as file:
            named = _NAMED_ENVIRONMENT.search(file.read(_START_BYTES))
        original = Path(os.fsdecode(named[1] or named[2])) if named else environment
        if original != environment and is_environment(original):
            _rename_in(program, original, environment)


def _rename_in(file: Path, old: Path, new: Path) -> None:
    """Replaces each mention of the folder `old` in a text file."""
    text = file.read_bytes()
    if b"\0" in text:
        return
    mode = file.stat().st_mode
    file.chmod(0o600)
    file.write_bytes(re.sub(re.escape(os.fsencode(old)) + rb"(?![\w.-])", lambda _: os.fsencode(new), text))
    file.chmod(mode)
