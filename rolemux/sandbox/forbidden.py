"""What a person or a project has forbidden in a vendor's own settings, in one form for all vendors."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import takewhile
from pathlib import Path

from msgspec import Struct, structs

_WILDCARD = re.compile(r"[*?]|\{.*,")
_SEPARATOR = re.compile(r"[;&|()`{}\n]")
_BEFORE_A_PROGRAM = re.compile(
    r"(\w+=\S*|!|if|then|else|do|while|env|exec|command|time|nohup|sudo|xargs|timeout \S+|\w*sh -\w*c) "
)


class Forbidden(Struct, frozen=True):
    reads: tuple[str, ...] = ()
    """Absolute paths, with `*`, `?`, `**` and `{a,b}`. Each stands for all below it too."""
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
    """Whether a pattern names `path`, or a folder above it."""
    if any(f"{path}/".startswith(pattern.rstrip("/") + "/") for pattern in patterns):
        return True
    globs = tuple(filter(_WILDCARD.search, patterns))
    return bool(globs) and _matcher(globs)(str(path))


@cache
def _matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    from wcmatch import glob

    whole = [_escaped(each) + ending for each in globs for ending in ("", "/**")]
    return glob.compile(whole, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE, limit=0).match


def _escaped(pattern: str) -> str:
    """Brackets are no wildcard, since real paths hold them. `src/**.pem` is meant as `src/**/*.pem`."""
    pattern = pattern.replace("\\", "\\\\").replace("[", "\\[")
    return re.sub(r"/\*\*+(?=[^/*])", "/**/*", pattern)


def existing_matches(patterns: tuple[str, ...], checkouts: list[Path], skipped: set[Path]) -> list[Path]:
    """The files and folders that the patterns name.

    A pattern for the whole disk or home is looked for only in `checkouts`, and never in `skipped`.
    """
    found = [pattern.removesuffix("/**") for pattern in patterns]
    searched: set[Path] = set()
    for pattern in list(filter(_WILDCARD.search, found)):
        start = Path(*takewhile(lambda part: not _WILDCARD.search(part), Path(pattern).parts))
        if "**" not in pattern:
            from wcmatch import glob

            found += glob.glob(_escaped(pattern), flags=glob.DOTGLOB | glob.BRACE | glob.NODOTDIR, limit=0)
        elif any(each.is_relative_to(start) for each in (Path.home(), *checkouts)):
            searched.update(each for each in checkouts if each.is_relative_to(start))
        else:
            searched.add(start)
    for start in searched:
        found += _search(start, patterns, skipped)
    return [Path(os.path.realpath(path)) for path in found if os.path.exists(path)]


def _search(start: Path, patterns: tuple[str, ...], skipped: set[Path]) -> Iterator[str]:
    is_wanted = _matcher(patterns)
    for folder, folders, files in os.walk(start):
        hits = {name for name in folders + files if is_wanted(f"{folder}/{name}")}
        yield from (f"{folder}/{name}" for name in hits)
        folders[:] = [name for name in folders if name not in hits and Path(folder, name) not in skipped]
