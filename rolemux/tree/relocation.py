"""Makes what was copied from the checkout name the worktree instead."""

import os
import re
import shlex
from pathlib import Path

from rolemux.tree.borrowable import header_of

# Where installers spell out the path that they installed to.
_NAMES_ITS_PATH = re.compile(
    r"/(\.?bin/[^/]+|pyvenv\.cfg|node_modules/\.[^/]+|direct_url\.json"
    r"|site-packages/[^/]*(\.pth|\.egg-link|editable[^/]*\.py))$"
)
_TELLING_FILES = ("bin/activate", "lib*/*/site-packages/*.pth", "CMakeCache.txt")
_TELLING_BYTES = 256 * 1024
_LONGEST_SHEBANG = 255


class Relocation:
    """The move of one borrowed file or folder, from `path` in the checkout to the same path in the tree."""

    def __init__(self, checkout: Path, tree: Path, path: str, source: Path) -> None:
        """`source` is where it really lies, which is elsewhere if the checkout only links to it."""
        self._tree = tree
        self._moves = {} if source == checkout / path else {source: tree / path}
        self._moves |= dict.fromkeys(_spellings(checkout, source), tree)
        self._new = {os.fsencode(old): os.fsencode(new) for old, new in self._moves.items()}
        old = b"|".join(map(re.escape, self._new))
        self._mention = re.compile(rb"(?:(?<![\w.~-])|(?<=-[IL]))(?:" + old + rb")(?![\w.-])")
        # In a package's own code, a path as short as /app means something else.
        self._is_ambiguous = len(checkout.parts) < 3

    def concerns(self, file: str, *, in_packages: bool) -> bool:
        """Whether a mention of the checkout's path in this file would be meant as one."""
        return not (self._is_ambiguous and in_packages) or bool(_NAMES_ITS_PATH.search(file))

    def text(self, old: bytes) -> bytes:
        if not any(spelling in old for spelling in self._new):
            return old
        new = self._mention.sub(lambda found: self._new[found[0]], old)
        return _with_usable_shebang(new, os.fsencode(self._tree))

    def link(self, source: str, target: str) -> str:
        """What the copy at `target` of the link `source` is to hold."""
        written = os.readlink(source)
        meant = Path(os.path.normpath(os.path.join(os.path.dirname(source), written)))
        moved = self._moved(meant) or self._moved(Path(os.path.realpath(meant)))  # As after `npm link`.
        if moved is None:
            return str(meant)
        return moved if os.path.isabs(written) else os.path.relpath(moved, os.path.dirname(target))

    def _moved(self, path: Path) -> str | None:
        for old, new in self._moves.items():
            if path.is_relative_to(old):
                return str(new / path.relative_to(old))
        return None


def _spellings(checkout: Path, source: Path) -> list[Path]:
    """The checkout's path, and any path through a link by which an installer knew it."""
    named: set[Path] = set()
    for pattern in _TELLING_FILES:
        for file in source.glob(pattern):
            text = os.fsdecode(header_of(file, _TELLING_BYTES).encode("latin-1"))
            for path in map(Path, re.findall(r"""(?<![\w./}-])/[^\n"';:]+""", text)):
                named.update((path, *path.parents))
    others = [path for path in named if "\0" not in str(path) and os.path.realpath(path) == str(checkout)]
    return [checkout, *(path for path in others if ".." not in path.parts)]


def _with_usable_shebang(script: bytes, tree: bytes) -> bytes:
    """The system cannot start a Python whose path is long or has a space, so `sh` starts that one."""
    line, _, rest = script.partition(b"\n")
    is_usable = b" " not in tree and len(line) <= _LONGEST_SHEBANG
    if is_usable or not re.fullmatch(rb"#!" + re.escape(tree) + rb"/.*/python[\d.]*", line):
        return script
    python = os.fsencode(shlex.quote(os.fsdecode(line[2:])))
    return b"#!/bin/sh\n'''exec' " + python + b""" "$0" "$@"\n' '''\n""" + rest
