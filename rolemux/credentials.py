"""Knows a secret by its value or its form, and keeps it out of output and of what is stored."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from urllib.parse import quote

from rolemux.key_forms import (
    Key,
    given_credentials,
    is_placeholder,
    keys_by_form,
    looks_random,
    url_passwords,
)

STRUCK = "[key removed]"

# The shortest value that counts as a credential. Under a vague name, a short one is often a plain word.
_SECRET_NAMES = {
    re.compile(r"(^|_)(API_?KEY|ACCESS_KEY|SECRET_KEY|TOKEN|SECRET)$"): 8,
    re.compile(r"(^|_)(KEY|PASSWORD|PASSWD)$"): 20,
}
# Hiding a word, a number, a path, or what guides to local servers give as a key, would garble ordinary text.
_NO_SECRET = re.compile(r"[a-z]{,15}|\d+|[/~][\w./-]*|lm-studio|not[-_](needed|required)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s@:]++:[^/\s@]++(?=@)")
_PASSWORD_NAME = re.compile(r"(^|_)(PASS(WORD|WD|PHRASE)?|SALT|PAT|SECRET_KEY_BASE)$|_PWD?$|PGPASSWORD")
_PUBLIC_NAME = re.compile(r"PUBLIC|PUBLISHABLE|(^|_)(ID|SHA|COMMIT|ADDRESS|HOST|DIR|PATH|BUCKET|NAME)$")
_SHORTEST_SECRET = 8


class Secrets:
    """The one filter: it finds the values that it was given, and every key of a known form."""

    def __init__(self, values: Mapping[str, str]) -> None:
        """`values` has the name of each value's variable, or "" for one that has none."""
        self._values = values
        self._spellings = {}
        for value, name in values.items():
            for spelling in (value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace")):
                self._spellings[spelling] = f"${name}" if name else "a password that you typed"

    def knowing(self, values: Mapping[str, str]) -> "Secrets":
        return Secrets({**values, **self._values})

    def find(self, text: str) -> list[Key]:
        """The secrets in `text`, in order. Those that overlap count as one."""
        return _joined([*self._values_in(text), *keys_by_form(text), *url_passwords(text)])

    def find_in_words(self, text: str) -> list[Key]:
        """Those that `strike` takes out, which include what a command line gives as a credential."""
        return _joined([*self.find(text), *given_credentials(text)])

    def strike(self, text: str, mark: str | None = None) -> str:
        """`text` with `mark` for each secret. By default that is a variable's `$NAME`, or else STRUCK."""
        return _replaced(text, self.find_in_words(text), mark)

    def _values_in(self, text: str) -> Iterator[Key]:
        for spelling, what in self._spellings.items():
            end = 0
            while (start := text.find(spelling, end)) >= 0:
                end = start + len(spelling)
                yield Key(start, end, what)


def _joined(keys: Iterable[Key]) -> list[Key]:
    joined: list[Key] = []
    for key in sorted(keys):
        if not joined or key.start >= joined[-1].end:
            joined.append(key)
        elif key.end > joined[-1].end:
            joined[-1] = Key(joined[-1].start, key.end, key.what)
    return joined


def _replaced(text: str, keys: list[Key], mark: str | None) -> str:
    pieces, done = [], 0
    for start, end, what in keys:
        pieces += [text[done:start], mark or (what if what.startswith("$") else STRUCK)]
        done = end
    return "".join(pieces) + text[done:]


def secrets_among(
    variables: Iterable[tuple[str, str]], also: Iterable[str] = (), *, under_any_name: bool = False
) -> dict[str, str]:
    """Each secret that these variables hold, with the name of its variable.

    Those in `also` hold one whatever they are called. With `under_any_name`, so does any with a random value.
    """
    named = frozenset(map(str.upper, also))
    secrets: dict[str, str] = {}
    for name, value in variables:
        secrets |= dict.fromkeys(passwords_in(value), name)
        if len(value) < _SHORTEST_SECRET or is_placeholder(value):
            continue
        is_password = _PASSWORD_NAME.search(name.upper()) and not _NO_SECRET.fullmatch(value)
        is_random = under_any_name and not _PUBLIC_NAME.search(name) and looks_random(value)
        if is_password or is_random or _is_secret(name.upper(), value, named):
            secrets[value] = name
    return secrets


def passwords_in(text: str) -> list[str]:
    """The passwords of the URLs in `text` that could not be taken for anything else when they stand alone."""
    passwords = (text[key.start : key.end] for key in url_passwords(text))
    return [each for each in passwords if len(each) >= _SHORTEST_SECRET and not _NO_SECRET.fullmatch(each)]


def redacted(text: str, also: Iterable[str] = ()) -> str:
    """`text` with each credential of the environment, and of the variables in `also`, written as `$NAME`."""
    return redactor(also)(text)


def redactor(also: Iterable[str] = ()) -> Callable[[str], str]:
    """`redacted` for many texts, with one reading of the environment."""
    named = frozenset(also)
    secrets = {name: value for name, value in os.environ.items() if _is_secret(name, value, named)}

    def redact(text: str) -> str:
        for name, value in secrets.items():
            text = text.replace(value, f"${name}")
        return text

    return redact


@cache
def _is_secret(name: str, value: str, named: frozenset[str]) -> bool:
    lengths = (length for sign, length in _SECRET_NAMES.items() if sign.search(name))
    shortest = 8 if name in named else next(lengths, None)
    return shortest is not None and len(value) >= shortest and not _NO_SECRET.fullmatch(value)


def without_url_passwords(text: str) -> str:
    return _URL_PASSWORD.sub("***", text)


def without_known_keys(text: str) -> str:
    return _replaced(text, _joined(keys_by_form(text)), STRUCK)
