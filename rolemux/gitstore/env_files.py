"""The secrets in a project's `.env` files."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rolemux.credentials import secrets_among
from rolemux.gitstore.listing import ignored_paths
from rolemux.text import decode_leniently

_ENV_FILE = re.compile(r"\.env(rc)?([._-].*)?|.*\.env|\.dev\.vars.*", re.IGNORECASE)
_EXAMPLES = (".example", ".sample", ".template", ".dist")
_LARGEST_FILE = 1024 * 1024


def is_env_file(path: str) -> bool:
    name = os.path.basename(path)
    return _ENV_FILE.fullmatch(name) is not None and not name.endswith(_EXAMPLES)


def secrets_in_env_text(text: str) -> dict[str, str]:
    """Each secret that the text of a `.env` file sets, with the name of its variable."""
    return secrets_among(_settings(text[:_LARGEST_FILE]), under_any_name=True)


def secrets_in_env_files(root: Path) -> dict[str, str]:
    """Those of the files that git ignores. A value that was copied from an example beside one is none."""
    secrets = {}
    for file in _ignored_env_files(root):
        examples = "\n".join(_text_of(file.with_name(f".env{ending}")) for ending in _EXAMPLES)
        for value, name in secrets_in_env_text(_text_of(file)).items():
            if value not in examples:
                secrets[value] = name
    return secrets


def _ignored_env_files(root: Path) -> Iterator[Path]:
    """Of a folder that is ignored whole, only the top is searched, since it may hold all the dependencies."""
    for path in ignored_paths(root):
        if is_env_file(path):
            yield root / path
        with suppress(OSError):
            yield from (root / path / name for name in os.listdir(root / path) if is_env_file(name))


def _text_of(file: Path) -> str:
    """Empty for anything but a file that can be read. Reading a named pipe might never end."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return decode_leniently(stream.read(_LARGEST_FILE))
    return ""


def _settings(text: str) -> Iterator[tuple[str, str]]:
    from dotenv.parser import parse_stream

    for setting in parse_stream(io.StringIO(text)):
        if setting.key and setting.value:
            yield setting.key, setting.value
