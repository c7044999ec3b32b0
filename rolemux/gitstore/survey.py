"""What the sandbox and `init` need to know of a checkout."""

import fnmatch
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from rolemux.gitstore.git import NO_HOOKS, git, nul_joined, nul_split, run_git


def git_folders(root: Path) -> list[Path]:
    """The checkout's own, then the one that all worktrees share."""
    found = git(root, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
    return [Path(os.path.realpath(line)) for line in os.fsdecode(found).splitlines()]


def ignored_entries(root: Path) -> list[Path]:
    """An ignored folder stands for all that it holds."""
    arguments = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    # git also lists a folder that merely holds nothing but ignored files.
    return would_ignore(root, nul_split(git(root, *arguments)))


def untracked_files(root: Path) -> list[Path]:
    """Those that git does not ignore."""
    return [root / name for name in nul_split(git(root, "ls-files", "-z", "--others", "--exclude-standard"))]


def unignored_files(root: Path) -> list[str]:
    """Tracked or not, and relative to the root."""
    return nul_split(git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))


def names_among(root: Path, patterns: tuple[str, ...]) -> set[str]:
    """The patterns that match the name of a tracked file at any depth, or of any file at the root."""
    tracked = nul_split(git(root, "ls-files", "-z", "--", *(f"*/{pattern}" for pattern in patterns)))
    names = {*map(os.path.basename, tracked), *os.listdir(root)}
    return {pattern for pattern in patterns if fnmatch.filter(names, pattern)}


def would_ignore(root: Path, names: Iterable[str]) -> list[Path]:
    listed = nul_joined(f"./{name}" for name in names)
    found = run_git(root, "check-ignore", "-z", "--stdin", stdin=listed).stdout if listed else b""
    return [root / name for name in nul_split(found)]


def folders_holding(root: Path, names: Iterable[str]) -> list[Path]:
    """Those below the root in which git tracks a file of one of these names, the shallowest first."""
    files = nul_split(git(root, "ls-files", "-z", "--", *(f"*/{name}" for name in names)))
    return sorted({(root / file).parent for file in files}, key=lambda folder: (len(folder.parts), folder))


def submodule_links(root: Path) -> list[Path]:
    """The `.git` of each submodule, at any depth."""
    if not (modules := root / ".gitmodules").is_file():
        return []
    paths = re.findall(r"^\s*path\s*=\s*\"?(.*?)\"?\s*$", os.fsdecode(modules.read_bytes()), re.MULTILINE)
    below = [root / path for path in paths if (root / path).resolve().is_relative_to(root)]
    folders = [folder for folder in below if folder.resolve() == folder and folder != root]
    return [link for folder in folders for link in (folder / ".git", *submodule_links(folder))]


def copy_index_skipping(root: Path, index: Path, paths: Iterable[Path], copy: Path) -> bool:
    """With `copy` for its index, git does not look at these paths. False if it tracks none of them."""
    names = [f":(literal){path.relative_to(root)}" for path in paths]
    if not names or not (tracked := run_git(root, "ls-files", "-z", "--", *names).stdout):
        return False
    shutil.copy2(index, copy)  # git compares the files' times with the index's own.
    quietly = ("-c", NO_HOOKS, "-c", "core.splitIndex=false")
    marking = ("update-index", "--skip-worktree", "-z", "--stdin")
    return not run_git(root, *quietly, *marking, stdin=tracked, env={"GIT_INDEX_FILE": str(copy)}).returncode


def configuration(root: Path) -> list[tuple[Path, str, str]]:
    """Each setting that comes from a file: the file, the key and the value."""
    fields = nul_split(git(root, "config", "--list", "--show-origin", "-z"))
    settings = []
    for origin, entry in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = entry.partition("\n")
        if origin.startswith("file:"):
            settings.append((root / origin.removeprefix("file:"), key, value if has_value else "true"))
    return settings


def matches_in_files(root: Path, pattern: str) -> list[str]:
    """What an extended regular expression matches in the tracked text files, in any case."""
    arguments = ("grep", "-EIiho", "--no-color", "-e", pattern, "--", ":!*.lock", ":!*ignore")
    return run_git(root, *arguments).stdout.decode(errors="replace").splitlines()
