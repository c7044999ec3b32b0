"""What a person or a project has forbidden in a vendor's own settings, in one form for all vendors."""

import glob
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct, structs

from rolemux.tasks.scope import Scope, is_glob, root_of

_SEPARATOR = re.compile(r"[;&|()`{}\n]")
_BEFORE_A_PROGRAM = re.compile(
    r"(\w+=\S*|!|if|then|else|do|while|env|exec|command|time|nohup|sudo|xargs|timeout \S+|\w*sh -\w*c) "
)


class Forbidden(Struct, frozen=True):
    reads: tuple[str, ...] = ()
    """Absolute paths, with the wildcards of a scope. Each stands for all below it too."""
    writes: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    """Patterns for one simple command, in which `*` is any text."""
    variables: tuple[str, ...] = ()

    def __add__(self, other: "Forbidden") -> "Forbidden":
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        return Forbidden(*(tuple(dict.fromkeys(mine + theirs)) for mine, theirs in pairs))

    def rule_against(self, command: str) -> str | None:
        """Like the vendors, it goes by the command's words, and cannot see into a script."""
        for part in _SEPARATOR.split(command) if self.commands else ():
            for words in _readings(" ".join(re.sub(r"""["'\\]""", "", part).split())):
                for pattern in self.commands:
                    if words and (fnmatchcase(words, pattern) or words == pattern.removesuffix(" *")):
                        return pattern
        return None


def _readings(words: str) -> Iterator[str]:
    yield words
    while lead := _BEFORE_A_PROGRAM.match(words):
        yield (words := words[lead.end() :])
    yield re.sub(r"^\S*/", "", words)


def matches(patterns: tuple[str, ...], path: str | Path) -> bool:
    return bool(patterns) and _as_scope(patterns).covers(str(path).lstrip("/"))


def _as_scope(patterns: tuple[str, ...]) -> Scope:
    entries = [pattern.lstrip("/") for pattern in patterns]
    return Scope((*entries, *(f"{entry}/**" for entry in entries)))


def existing_matches(patterns: tuple[str, ...], checkouts: list[Path], skipped: set[Path]) -> list[Path]:
    """A pattern for the whole disk or home is looked for only in `checkouts`, and never in `skipped`."""
    found: list[str] = []
    searched: set[Path] = set()
    for pattern in (each.removesuffix("/**") for each in patterns):
        start = Path(root_of(pattern) or "/")
        if not is_glob(pattern):
            found.append(pattern)
        elif "**" not in pattern:
            found += glob.glob(pattern.replace("[", "[[]"), include_hidden=True)
        elif any(each.is_relative_to(start) for each in (Path.home(), *checkouts)):
            searched.update(each for each in checkouts if each.is_relative_to(start))
        else:
            searched.add(start)
    for start in searched:
        found += _search(start, _as_scope(patterns), skipped)
    return [Path(os.path.realpath(path)) for path in found if os.path.exists(path)]


def _search(start: Path, wanted: Scope, skipped: set[Path]) -> Iterator[str]:
    for folder, folders, files in os.walk(start):
        hits = {name for name in folders + files if wanted.covers(f"{folder}/{name}".lstrip("/"))}
        yield from (f"{folder}/{name}" for name in hits)
        folders[:] = [name for name in folders if name not in hits and Path(folder, name) not in skipped]
