"""Strikes from a command's output the secrets that it was allowed to see, before a model reads it."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from rolemux.sandbox import keys
from rolemux.text import decode_leniently

# Striking a word or a small number, such as `development` or `3000`, would garble ordinary text.
_ORDINARY = re.compile(r"[A-Za-z]{,12}|.{,7}|127\.0\.0\.1", re.DOTALL)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_SHORTEST_SECRET = 4
_LARGEST_FILE = 1024 * 1024


def struck(output: str, secret_files: list[Path], variables: Mapping[str, str]) -> str:
    """`output` with each value of these files, and each credential among the `variables`, as `$NAME`."""
    named = [pair for file in secret_files for pair in _values_in(file)]
    for name, value in variables.items():
        is_credential = keys.is_secret_name(name) or keys.holds_secret(value)
        if is_credential and value == os.environ.get(name) and not name.startswith("GIT_CONFIG_"):
            named.append((name, value))
    secrets = {}
    for name, value in named:
        if keys.is_secret_name(name) or not _ORDINARY.fullmatch(value):
            secrets[value] = f"${name}"
        for part in _URL_PASSWORD.findall(value) + (value.splitlines() if "\n" in value else []):
            if not _ORDINARY.fullmatch(part):
                secrets[part] = f"${name}"
    values = sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)
    if not values:
        return output
    return re.sub("|".join(map(re.escape, values)), lambda found: secrets[found[0]], output)


def _values_in(file: Path) -> Iterator[tuple[str, str]]:
    """The settings of a `.env`. In a file of any other form, each long word counts as a secret."""
    with suppress(OSError), file.open("rb") as stream:
        text = decode_leniently(stream.read(_LARGEST_FILE))
        if "env" in file.name.lower() or file.name == ".dev.vars":
            from dotenv.parser import parse_stream

            settings = parse_stream(io.StringIO(text))
            yield from ((each.key, each.value) for each in settings if each.key and each.value)
        else:
            yield from (("SECRET", word) for word in re.findall(r"(?=[\w+/=-]*\d)[\w+/=-]{12,}", text))
