"""The paths that a task may change: files, folders and globs, relative to the repository's root."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from itertools import groupby, takewhile

from msgspec import Struct

from rolemux.errors import RoleMuxError

_EXAMPLE = 'A scope lists paths, folders and globs, such as "src/api.py,tests/**/test_api*.py".'
_FILE_NAME_WITH_SPACES = re.compile(r"[^.]+\.\w+")
_FILE_SUFFIX = re.compile(
    r"[^/]\.(pyi?|[cm]?[jt]sx?|vue|svelte|s?css|html?|mdx?|rst|txt|json|ya?ml|toml|ini|cfg|xml|csv|lock|sql|sh"
    r"|[ch](pp)?|cc|cs|csproj|go|mod|sum|rs|java|kts?|gradle|scala|swift|dart|rb|php|exs?|lua|tf|proto|svg|png)$"
)
# Whether a plain entry names a file, below which no glob reaches.
IsFile = Callable[[str], bool]


class Scope(Struct, frozen=True):
    """A plain entry covers itself and all below it. `*` and `?` stay within a folder; `**` crosses them.

    Brackets are no wildcard, since real paths hold them: `app/[id]/page.tsx`.
    """

    entries: tuple[str, ...]
    ignore_case: bool = False

    def covers(self, path: str) -> bool:
        inside = all(part != ".." and part.lower() != ".git" for part in path.split("/"))
        pattern = _pattern(self.entries, self.ignore_case)
        return inside and not path.startswith("/") and pattern.fullmatch(f"{path}/") is not None

    @property
    def roots(self) -> tuple[str, ...]:
        """Each entry up to its first wildcard; "" is the repository's root."""
        return tuple(dict.fromkeys(root_of(entry) for entry in self.entries))


WHOLE_REPOSITORY = ("**",)


def is_glob(entry: str) -> bool:
    return "*" in entry or "?" in entry


def root_of(entry: str) -> str:
    return "/".join(takewhile(lambda part: not is_glob(part), entry.split("/")))


def split_scope(text: str) -> list[str]:
    return re.split(r"[,\r\n]", text)


def clean_scope(entries: Iterable[str], exists: Callable[[str], bool]) -> tuple[str, ...]:
    """Normalised entries. `exists` tells a path that holds spaces from a sentence."""
    cleaned = [_clean_entry(entry.strip(), exists) for entry in entries if entry.strip()]
    if not cleaned:
        raise RoleMuxError("BAD_SCOPE", f"The scope is empty. {_EXAMPLE}")
    return tuple(dict.fromkeys(cleaned))


def _clean_entry(entry: str, exists: Callable[[str], bool]) -> str:
    parts = [part for part in entry.split("/") if part not in ("", ".")]
    if problem := _problem(entry, parts, exists):
        raise RoleMuxError("BAD_SCOPE", f"The scope entry {entry!r} {problem}. {_EXAMPLE}")
    return "/".join(parts)


def _problem(entry: str, parts: list[str], exists: Callable[[str], bool]) -> str | None:
    if entry.startswith("/") or re.match(r"~(/|$)|[A-Za-z]:[\\/]", "/".join(parts)):
        return "is an absolute path, not one relative to the repository's root"
    if ".." in parts:
        return "holds '..'"
    if any(part.lower() == ".git" for part in parts):
        return "names git's own folder"
    if not "".join(parts).strip("*?"):
        return "is the whole repository"
    if re.search(r"[\x00-\x1f\x7f\\]", entry):
        return "holds a control character or a backslash"
    if re.search(r"^[!`\"']|[{}]", "/".join(parts)) and not exists("/".join(parts)):
        return "uses quotes, braces or negation, which a scope does not have"
    if _is_prose(parts, exists):
        return "reads as prose, not as a path"
    return None


def _is_prose(parts: list[str], exists: Callable[[str], bool]) -> bool:
    spaced = [index for index, part in enumerate(parts) if re.search(r"\s", part)]
    if not spaced or exists("/".join(parts[: spaced[-1] + 1])):
        return False
    folder, name = "/".join(parts[:-1]), parts[-1]
    return not (folder and exists(folder) and _FILE_NAME_WITH_SPACES.fullmatch(name))


def _segments(entry: str) -> tuple[str, ...]:
    if not is_glob(entry):
        return (*entry.split("/"), "**")
    # `src/**.py` is how people often write `src/**/*.py`.
    return tuple(re.sub(r"(^|/)\*\*+(?=[^/*])", r"\1**/*", entry).split("/"))


@cache
def _pattern(entries: tuple[str, ...], ignore_case: bool) -> re.Pattern[str]:
    return re.compile("|".join(map(_entry_pattern, entries)), re.IGNORECASE if ignore_case else 0)


def _entry_pattern(entry: str) -> str:
    runs = [""]
    for crosses_folders, names in groupby(_segments(entry), "**".__eq__):
        if crosses_folders:
            runs.append("")
        else:
            runs[-1] = "".join(f"{_name_pattern(name)}/" for name in names)
    return _with_gaps(runs, "(?:[^/]+/)*")


def _name_pattern(name: str) -> str:
    return _with_gaps([re.escape(run).replace(r"\?", "[^/]") for run in re.split(r"\*+", name)], "[^/]*")


def _with_gaps(runs: list[str], gap: str) -> str:
    """Each inner run takes its first match and keeps it, or every wildcard would multiply the time."""
    if len(runs) == 1:
        return runs[0]
    first, *inner, last = runs
    return first + "".join(f"(?>{gap}?{run})" for run in inner) + gap + last


def has_a_file_suffix(entry: str) -> bool:
    """A dot alone says little: `Shop.Api` and `conf.d` are folders."""
    return _FILE_SUFFIX.search(entry) is not None


def overlap(
    first: Iterable[str], second: Iterable[str], is_file: IsFile = has_a_file_suffix
) -> tuple[str, str] | None:
    """Two entries that can name one file. Case is ignored, since a plan may travel to a disk that does."""
    others = {entry: _file_segments(entry, is_file) for entry in second}
    for one in first:
        segments = _file_segments(one, is_file)
        for other in others:
            if _meet(segments, others[other]):
                return one, other
    return None


def _file_segments(entry: str, is_file: IsFile) -> tuple[str, ...]:
    if not is_glob(entry) and is_file(entry):
        return (*entry.casefold().split("/"), "")
    return _segments(entry.casefold())


@cache
def _meet(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether two segment lists match one path. A closing "" marks a name that looks like a file's."""
    for one, other in ((first, second), (second, first)):
        if one[:1] == ("",):
            return other[:1] != ("**",) or set(other) == {"**"}
    if not first or not second:
        return set(first + second) <= {"**"}
    if "**" in (first[0], second[0]):
        return _meet(first[1:], second) or _meet(first, second[1:])
    return _names_meet(first[0], second[0]) and _meet(first[1:], second[1:])


def _names_meet(first: str, second: str) -> bool:
    for plain, glob in ((first, second), (second, first)):
        if not is_glob(plain):
            return fnmatchcase(plain, glob.replace("[", "[[]"))
    head, *_, tail = re.split("[*?]", first)
    other_head, *_, other_tail = re.split("[*?]", second)
    heads_agree = head.startswith(other_head) or other_head.startswith(head)
    return heads_agree and (tail.endswith(other_tail) or other_tail.endswith(tail))
