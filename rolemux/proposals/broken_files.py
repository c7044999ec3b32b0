"""Finds the manifests and CI files that a proposal had to do without."""

import json
import posixpath
import tomllib
from collections.abc import Callable

from rolemux.proposals.mentions import ci_files, read_yaml
from rolemux.proposals.project import Project, folders_with

_PARSERS: dict[str, Callable[[str], object]] = {
    "package.json": json.loads,
    "pyproject.toml": tomllib.loads,
    "Cargo.toml": tomllib.loads,
}


def broken_files(project: Project) -> list[str]:
    """The paths of those that cannot be parsed."""
    broken = []
    for name, parse in _PARSERS.items():
        for folder in folders_with(project, name):
            try:
                parse(folder.text(name))
            except (ValueError, RecursionError):
                broken.append(posixpath.join(folder.path, name))
    for path in ci_files(project):
        text = project.text(path)
        has_content = any(line.strip() and not line.lstrip().startswith("#") for line in text.splitlines())
        if has_content and not read_yaml(text):
            broken.append(path)
    return broken
