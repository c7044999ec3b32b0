"""The files that git sees in a checkout."""

from collections.abc import Iterator
from pathlib import Path

from rolemux.gitstore.git import git, nul_split


def unignored_files(root: Path, under: Path) -> Iterator[Path]:
    """Tracked and untracked regular files at or below `under`, none of them reached through a link."""
    arguments = ("--literal-pathspecs", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in sorted(set(nul_split(git(root, *arguments, "--", str(under.relative_to(root)))))):
        file = root / name
        if file.is_file() and file.resolve() == file:
            yield file
