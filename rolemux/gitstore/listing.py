"""Lists a checkout's files: those that git tracks, those that it ignores, and the rest."""

import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from rolemux.gitstore.git import git, nul_split, run_git

_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--directory")


def unignored_files(root: Path, under: Path) -> Iterator[Path]:
    """Tracked and untracked regular files at or below `under`, none of them reached through a link."""
    arguments = ("--literal-pathspecs", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in sorted(set(nul_split(git(root, *arguments, "--", str(under.relative_to(root)))))):
        file = root / name
        if file.is_file() and file.resolve() == file:
            yield file


def ignored_paths(root: Path) -> list[str]:
    """What git ignores. A folder that merely holds nothing but ignored files is listed along with them."""
    return _paths(git(root, *_IGNORED, "--exclude-standard"))


def untracked_paths(root: Path) -> list[str]:
    """What git neither tracks nor ignores. A folder with no tracked file stands for all that it holds."""
    return _paths(git(root, "ls-files", "-z", "--others", "--directory", "--exclude-standard"))


def untracked_matching(root: Path, patterns: Iterable[str]) -> list[str]:
    """The untracked files and folders that match these lines of gitignore syntax."""
    paths = _paths(git(root, *_IGNORED, *(f"--exclude={pattern}" for pattern in patterns)))
    holders = {os.path.dirname(path) for path in paths}
    return [path for path in paths if path not in holders]


def tracked_files(root: Path) -> list[str]:
    """The tracked files, with those of submodules."""
    return nul_split(git(root, "ls-files", "-z", "--recurse-submodules"))


def own_files(root: Path, *patterns: str) -> list[str]:
    """The files that git does not ignore, tracked or not."""
    return nul_split(
        git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns)
    )


def edited_files(root: Path) -> list[str]:
    """The tracked files that differ from what is staged."""
    return nul_split(git(root, "ls-files", "-z", "--modified"))


def committed_lines(root: Path, commit: str, text: str, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each path and line that holds `text`, in the commit's files of these names."""
    plain = ("-z", "-I", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")
    files = [f":(glob)**/{name}" for name in names]
    found = run_git(root, "grep", *plain, "--fixed-strings", "-e", text, commit, "--", *files).stdout
    for row in os.fsdecode(found).split("\n")[:-1]:
        path, _, line = row.removeprefix(f"{commit}:").partition("\0")
        yield path, line


def _paths(listing: bytes) -> list[str]:
    return [path.removesuffix("/") for path in nul_split(listing)]


def with_other_line_ends(root: Path, paths: Container[str]) -> Iterator[str]:
    """Those of `paths` whose line ends on the disk are not those that a checkout of them would have."""
    for line in nul_split(
        git(root, "ls-files", "-z", "--eol", "--modified", "--others", "--exclude-standard")
    ):
        about, _, path = line.partition("\t")
        _, on_disk, attributes = about.split(None, 2)
        wanted = "w/crlf" if "eol=crlf" in attributes else "w/lf"
        is_converted = attributes.startswith("attr/text")
        if path in paths and is_converted and on_disk not in (wanted, "w/none", "w/-text", "w/"):
            yield path
