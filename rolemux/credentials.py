"""Keeps credentials out of output and stored state."""

import os
import re
from collections.abc import Iterable

_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD)$")
_SHORTEST_SECRET = 8
# What the guides to local servers say to give as a key. Hiding these would garble ordinary text.
_PLACEHOLDER = re.compile(r"lm-?studio|not[-_](needed|required)|placeholder|anything", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s@]+:[^/\s@]+(?=@)")


def redacted(text: str, also: Iterable[str] = ()) -> str:
    """`text` with each credential of the environment, and of the variables in `also`, written as `$NAME`."""
    named = set(also)
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and (name in named or _SECRET_NAME.search(name)):
            text = text if _PLACEHOLDER.fullmatch(value) else text.replace(value, f"${name}")
    return text


def without_url_passwords(text: str) -> str:
    return _URL_PASSWORD.sub("***", text)
