"""Hands a checkout's files to the rules that propose its checks."""

import os
from functools import cache
from pathlib import Path

from rolemux.gitstore.survey import unignored_files
from rolemux.proposals.project import Project, Suite
from rolemux.proposals.suites import find_suites
from rolemux.text import decode_leniently

_MOST_BYTES = 500_000


def suites_in(root: Path) -> list[Suite]:
    return find_suites(project_in(root))


def project_in(root: Path) -> Project:
    paths = frozenset(unignored_files(root))

    @cache
    def text(path: str) -> str:
        file = root / path
        if path not in paths or not file.is_file() or not os.access(file, os.R_OK):
            return ""
        with file.open("rb") as opened:
            return decode_leniently(opened.read(_MOST_BYTES))

    return Project(paths, text, lambda path: (root / path).exists())
