"""Finds the keys that say by their own form what they are.

Each pattern begins with fixed text, which `re` finds quickly, and none reads a stretch again for each of its
characters. So the time is in proportion to the text, whatever the text is.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple


class Key(NamedTuple):
    """Where a secret lies in a text."""

    start: int
    end: int
    what: str
    """Its kind in words, or `$NAME` for the value of a variable."""


URL_PASSWORD = "a password in a URL"


def _word(start: str) -> str:
    """A pattern for `start` where it begins a word, also after an escape such as \\n or %3D."""
    return rf"{start}(?:(?<![A-Za-z0-9]{start})|(?<=\\[nrt]{start})|(?<=%[0-9A-F]{{2}}{start}))"


# Between the lines of a private key there may be quotes, escapes, line numbers or the marks of a diff.
# A repeated group is atomic and not possessive, which Python gets wrong before 3.11.5.
_GAP = r"(?>(?:\\{1,4}[nrt]|[^A-Za-z]){0,80})"
_PEM_END = r"-----END [A-Z ]{0,40}-----"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?>(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{{0,100}}+){{0,4}})"
    rf"{_GAP}(?=MI[A-Z]|[A-Za-z0-9+/]{{24}})[A-Za-z0-9+/]++"
    rf"(?>(?:{_GAP}[A-Za-z0-9+/]{{24,}}+)*)(?:(?s:.){{0,120}}?{_PEM_END})?"
)
_SERVICE_ACCOUNT = r'\{[^{}]{0,1000}?"private_?[Kk]ey"\s*+:\s*+"'
_ASSIGNED = r"""["']?[ \t]{0,20}[=:][ \t]{0,20}["']?"""

# A group, where a pattern has one, is the key. Otherwise all that matches is.
_CERTAIN = {
    "a private key": [_PRIVATE_KEY, r"AGE-SECRET-KEY-1[A-Z0-9]{58}"],
    "a GitHub token": [r"gh[opsur]_[A-Za-z0-9]{20}\w*+", r"github_pat_[A-Za-z0-9]{20}\w*+"],
    "a GitLab token": [r"gl(?:pat|dt|rt|ptt)-(?=[\w-]{0,19}[A-Z0-9])[\w-]{20,}+"],
    "an Anthropic key": [r"sk-ant-[a-z]{3,5}\d\d-[\w-]{20,}+"],
    "an AWS key": [
        rf"{_word('A[KS]IA')}[A-Z0-9]{{16}}(?![A-Za-z0-9+/])",
        rf"secret_access_key{_ASSIGNED}([A-Za-z0-9+/]{{40}})(?![\w+/])",
        rf"SECRET_ACCESS_KEY{_ASSIGNED}([A-Za-z0-9+/]{{40}})(?![\w+/])",
    ],
    "an Azure key": [r"AccountKey=([A-Za-z0-9+/]{86}==)"],
    "a Google key": [rf"{_word('AIza')}[\w-]{{30,40}}+(?![\w+/-])", r"GOCSPX-[\w-]{28}"],
    "a Slack token": [
        r"xox[abeprs]-\d[\w-]{15,}+",
        r"hooks\.slack\.com/services/T\w{8,12}/B\w{8,12}/(\w{20,}+)",
    ],
    "a Stripe key": [r"sk_live_[A-Za-z0-9]{16,}+", r"rk_live_[A-Za-z0-9]{16,}+"],
    "a SendGrid key": [r"SG\.[\w-]{22}\.[\w-]{43}"],
    "a package registry's token": [r"pypi-AgE[\w-]{20,}+", r"npm_[A-Za-z0-9]{36,}+"],
    "a Hugging Face token": [rf"{_word('hf_')}[A-Za-z0-9]{{34,}}+"],
    "a signed web token": [rf"{_word('eyJ')}(?<![_-]eyJ)[\w-]{{10,}}+\.eyJ[\w-]{{10,}}+\.[\w-]++"],
}
# Ordinary names begin like these too, so a match counts only if it looks random.
_POSSIBLE = {
    "an API key": [
        rf"{_word(start)}[\w-]{{20,}}+" for start in ("sk-", "xai-", "gsk_", "pplx-", "dop_v1_", "shpat_")
    ],
    "a token": [
        r"Bearer ([\w.~+/-]{20,}+=*)",
        r"uthorization: (?:Basic|[Tt]oken) ([\w.~+/-]{20,}+=*)",
        r"_authToken=([\w.+/-]{20,}+=*)",
        r"://([\w-]{20,}+)(?::x-oauth-basic)?@",
    ],
}
# Not a port before a query, the same word as the user, or an image's tag before its digest.
_URL_LOGIN = r"""://([^\s/@:"\\]*+):(?!\d++[?#,;')]|\1@)([^\s/"\\]+)@(?!sha256:)"""
_ENDS = r"""\s"'`&;,()<>\[\]{}\\"""
# It has a digit, unlike a word, and is no variable, path, number or call.
_VALUE = rf"(?![$/~]|\d++(?![^{_ENDS}]))(?=[^{_ENDS}\d]{{0,200}}+\d)([^{_ENDS}]{{8,500}}+)(?![(\[{{])"
_URL_QUERY = rf"assword=(?<=[?&;][Pp]assword=){_VALUE}"
# In a file these are mostly fixtures. In what a person or a model says, they are mostly real.
_GIVEN = (
    *(rf"""{name}=["']?{_VALUE}""" for name in ("PASSWORD", "PASSWD", "_PWD", "TOKEN", "SECRET")),
    *(rf"""{name}=["']?{_VALUE}""" for name in ("API_KEY", "APIKEY", "ACCESS_KEY", "SECRET_KEY")),
    rf"""--(?:password|token|api-key)[= ]["']?{_VALUE}""",
    rf"""curl [^\n|;]{{0,200}}?(?:-u|--user) ["']?[\w.@-]{{0,100}}+:{_VALUE}""",
    rf"[?&](?:(?:access|private|auth)_token|token|api_?key|client_secret|sig)={_VALUE}",
)
_RUN = r"[A-Za-z0-9]{16,}"
_PLACEHOLDER = (
    r"\$\w+|\$\(.*|[$#]?\{.*\}|<.*>|\[.*\]|%s|%\w+%|%\(\w+\)s|[x*.…]+|x-oauth-basic|change[_-]?(me|it|this)"
    r"|your[a-z_-]*|(my|the|db|test|example)?[_-]?(pass|password|passwd|pwd?|secret|token|key|test|example)"
)
_BLANKED = ("x" * 12, "X" * 12)


def keys_by_form(text: str) -> Iterator[Key]:
    """The keys in `text`, in no order. They may overlap."""
    for what, pattern in _patterns():
        for found in pattern.finditer(text):
            key = found[pattern.groups]
            if not key.endswith(_BLANKED) and (what in _CERTAIN or looks_random(key)):
                yield Key(*found.span(pattern.groups), what)


def url_passwords(text: str) -> Iterator[Key]:
    is_a_placeholder = _compiled(_PLACEHOLDER, re.IGNORECASE).fullmatch
    for found in _compiled(_URL_LOGIN).finditer(text):
        if not is_a_placeholder(found[2]):
            yield Key(*found.span(2), URL_PASSWORD)
    for found in _compiled(_URL_QUERY).finditer(text):
        yield Key(*found.span(1), URL_PASSWORD)


def given_credentials(text: str) -> Iterator[Key]:
    """The values that a command line gives as a credential: in a variable, an option or a URL's query."""
    for form in _GIVEN:
        for found in _compiled(form).finditer(text):
            yield Key(*found.span(1), "a credential")


def is_placeholder(value: str) -> bool:
    """Whether `value` only shows where a secret would go."""
    return _compiled(_PLACEHOLDER, re.IGNORECASE).fullmatch(value) is not None


def looks_random(value: str) -> bool:
    """Whether `value` has a run of letters and digits that no name would have."""
    for run in _compiled(_RUN).findall(value):
        if len(run) >= 32 or (not run.isdigit() and _compiled(r"\d\D*+\d").search(run)):
            return True
    return False


def is_private_key(text: str) -> bool:
    """Whether `text` is that of a key's file, and not merely of one that holds a key."""
    return _compiled(f"(?:{_SERVICE_ACCOUNT})?{_PRIVATE_KEY}").match(text.lstrip()) is not None


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    return [(what, _compiled(form)) for what, forms in (_CERTAIN | _POSSIBLE).items() for form in forms]


@cache
def _compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """On first use, since every command loads this module."""
    return re.compile(pattern, re.ASCII | flags)
