"""Keeps credentials out of output and stored state."""

import os
import re
from collections.abc import Callable, Iterable
from functools import cache

# The shortest value that counts as a credential. Under a vague name, a short one is often a plain word.
_SECRET_NAMES = {
    re.compile(r"(^|_)(API_?KEY|ACCESS_KEY|SECRET_KEY|TOKEN|SECRET)$"): 8,
    re.compile(r"(^|_)(KEY|PASSWORD|PASSWD)$"): 20,
}
# Hiding a word, a number, a path, or what guides to local servers give as a key, would garble ordinary text.
_NO_SECRET = re.compile(r"[a-z]{,15}|\d+|[/~][\w./-]*|lm-studio|not[-_](needed|required)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s@]+:[^/\s@]+(?=@)")
# Keys that say by their own form what they are, and so are known without being in the environment.
_KNOWN_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|\b(?:sk-|[sr]k_live_|gh[opsur]_|github_pat_|glpat-|xox[abprs]-|AIza|npm_|pypi-|hf_)(?=[\w-]{,99}\d)[\w-]{20,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]+",
    re.DOTALL,
)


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
    return _KNOWN_KEY.sub("[key removed]", text)
