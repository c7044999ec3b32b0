"""Puts RoleMux's parts of a description under the headings of a template, and renews them there later."""

import re
from typing import NamedTuple

from rolemux.github.markdown import unticked
from rolemux.github.pulls import OWN_MARK

_END = "<!-- /rolemux -->"
_TESTING_MARK = "<!-- rolemux: testing -->"
_ISSUES_MARK = "<!-- rolemux: issues -->"
_MARKS = re.compile(r"<!-- /?rolemux.*?-->")
_LONGEST_TEMPLATE = 15_000
_COMMENT_OR_CODE = re.compile(r"<!--.*?(?:-->|\Z)|^(```|~~~).*?(?:^\1|\Z)", re.DOTALL | re.MULTILINE)
# With the hints that follow it, once these are blanked out.
_HEADING = re.compile(
    r"^(?P<title>#{1,6} +\S.*|\*\*.+\*\*:? *|\w.*\n(?:=+|-{3,}) *)$(?:\s*\0+ *$)*", re.MULTILINE
)
_ASKS_FOR_A_CHOICE = re.compile(r"\b(types?|kind|check ?list|breaking|notes?)\b", re.IGNORECASE)
_ASKS_FOR = {
    _TESTING_MARK: r"\b(tests?|tested|testing|verif\w+|validat\w+)\b",
    OWN_MARK: r"descri|summary|overview|\b(what|why|changes?|purpose|motivation)\b",
    _ISSUES_MARK: r"\b(issues?|tickets?)\b",
}
# A template's example, such as "Fixes #123", would close that issue.
_CLOSES = re.compile(r"\b(?:clos|fix|resolv)\w*:?\s+\S*?(?:#|GH-|/issues/)(?=\d)", re.IGNORECASE)


class Description(NamedTuple):
    """What RoleMux has to say of a pull request, in Markdown."""

    summary: str
    testing: str
    """For a template that asks. The summary has the same in its details."""
    issues: str


def filled(template: str, description: Description) -> str:
    """A new pull request's description. All that the template leaves to the person stays open."""
    text = unticked(_MARKS.sub("", template.strip()[:_LONGEST_TEMPLATE]))
    text = _CLOSES.sub("\\g<0>\u2060", text)
    places = _places(text)
    places.setdefault(OWN_MARK, 0)
    if not description.issues:
        places.pop(_ISSUES_MARK, None)
    for mark in sorted(places, key=places.__getitem__, reverse=True):
        before, after = text[: places[mark]], text[places[mark] :].lstrip("\n")
        text = f"{before}\n\n{mark}{_END}\n\n{after}"
    return with_description(text.strip(), description)


def with_description(body: str | None, description: Description) -> str:
    """`body` with RoleMux's parts renewed. What people have written around them stays."""
    body, _ = _renewed(body or "", _TESTING_MARK, description.testing)
    body, has_issues = _renewed(body, _ISSUES_MARK, description.issues)
    main = description.summary if has_issues else f"{description.summary}\n\n{description.issues}".strip()
    body, has_main = _renewed(body, OWN_MARK, main)
    return body if has_main else f"{body}\n\n{_part(OWN_MARK, main)}".lstrip()


def _places(template: str) -> dict[str, int]:
    """Where each part belongs: after the first heading that asks for it."""
    shown = _COMMENT_OR_CODE.sub(lambda found: ("\1" if found[1] else "\0") * len(found[0]), template)
    # Whatever came after a comment that never ends would be hidden.
    if template.rfind("<!--") > template.rfind("-->"):
        shown = shown.rstrip("\0")
    places: dict[str, int] = {}
    for heading in _HEADING.finditer(shown):
        if _ASKS_FOR_A_CHOICE.search(heading["title"]):
            continue
        for mark, words in _ASKS_FOR.items():
            if re.search(words, heading["title"], re.IGNORECASE):
                places.setdefault(mark, heading.end())
                break
    return places


def _renewed(body: str, mark: str, text: str) -> tuple[str, bool]:
    body, count = re.subn(f"{mark}.*?{_END}", lambda _: _part(mark, text), body, count=1, flags=re.DOTALL)
    return body, bool(count)


def _part(mark: str, text: str) -> str:
    return f"{mark}\n\n{text}\n\n{_END}"
