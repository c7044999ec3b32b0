"""Checks, with no model, that a request names what the tests call and gives away none of the answer."""

import re
from collections.abc import Iterator

from msgspec import Struct

# `return a + b` has four tokens. Anything shorter, such as `return 2`, is how people describe behaviour.
_SHORTEST_LINE = 4
_SHORTEST_PART = 8
_TOKEN = re.compile(r"\w+|[^\w\s`]")
_WORD = re.compile(r"[A-Za-z_]\w*")
_LOOKS_LIKE_CODE = re.compile(r"[()\[\]{}=<>+*/%&|]|\w\.\w| - |^(return|raise|throw|yield)\b")
_LOOKS_LIKE_A_NAME = re.compile(r"_[A-Za-z]|[a-z][A-Z]")
_COMMENT = re.compile(r"#\s|//|/\*|\*\s")
_DECLARATION = re.compile(
    r"\b(?:def|class|function|func|fn|fun|interface|struct|enum|trait|type)\s+(?:\([^)]*\)\s*)?(\w+)"
    r"|^(?:export\s+)?(?:const\s+|let\s+|var\s+|exports\.)?(\w+)\s*(?::[^=]+)?=(?!=)"
    r"|^\s*(?:\w+\s+)*(?!(?:if|for|while|switch|catch)\b)(\w+)\s*\([^()]*\)\s*\{$"
)
_PARAMETER = re.compile(r"(\w+)\s*(?::[^=()]+)?(?:=[^=()]+)?,")
_BODY = re.compile(r"\)(?:\s*->[^:{]+)?\s*(?::|\{|=>)(.*)")


class Answer(Struct, frozen=True, kw_only=True):
    """A commit, as far as a request could give it away."""

    lines: list[str]
    """The lines that it adds to the code."""
    before: str
    """The changed files of code as they were. What they hold is no secret."""
    test_lines: list[str]
    """The lines that it adds to the tests. A request may quote the calls and values that they expect."""


def new_interfaces(answer: Answer) -> list[str]:
    """The names that the answer declares and the tests use, which no implementer could guess."""
    tested = "\n".join(answer.test_lines)
    unknown = _words(tested) - _words(answer.before)
    # A name such as `until` may well be a word in an old comment.
    undeclared = _words(tested) - set(map(_declared_name, answer.before.splitlines()))
    names = []
    for line in answer.lines:
        declared = _declared_name(line)
        if declared in undeclared and not declared.startswith("__"):
            names.append(declared)
        if declared or _PARAMETER.fullmatch(line.strip()):
            names += [word for word in _WORD.findall(line) if word in unknown and f"{word}=" in tested]
    return list(dict.fromkeys(names))


def with_interfaces(request: str, answer: Answer) -> str:
    """The request, with a sentence for the interfaces that it fails to name."""
    missing = [f"`{name}`" for name in new_interfaces(answer) if name not in _words(request)]
    if not missing:
        return request
    return f"{request}\n\nThe change is to provide these new names: {', '.join(missing)}."


def given_away(request: str, answer: Answer) -> list[str]:
    """The answer's lines that the request repeats wholly or in a long part, and its private new names."""
    said = _spaced(_TOKEN.findall(request))
    public = "\n".join([answer.before, *answer.test_lines])
    known, tested = _spaced(_TOKEN.findall(public)), _words("\n".join(answer.test_lines))
    private_words = _words(request) - _words(public)
    leaks = []
    for line in answer.lines:
        code = _without_interface(line, tested).strip()
        if _COMMENT.match(code) or not _LOOKS_LIKE_CODE.search(code):
            continue
        if any(part in said and part not in known for part in _parts(code)):
            leaks.append(code)
        elif (name := _declared_name(line)) in private_words and _LOOKS_LIKE_A_NAME.search(name):
            leaks.append(name)
    return list(dict.fromkeys(leaks))


def _without_interface(line: str, tested: set[str]) -> str:
    """The line without the signature of something that the tests call, which a request may spell out."""
    parameter = _PARAMETER.fullmatch(line.strip())
    if parameter and parameter[1] in tested:
        return ""
    declaration = _DECLARATION.search(line)
    if declaration is None or _declared_name(line) not in tested:
        return line
    if body := _BODY.search(line):
        return body[1]
    is_assignment = declaration[2] is not None
    return line[declaration.end() :] if is_assignment else ""


def _parts(code: str) -> Iterator[str]:
    """The whole of a short line, and each run of tokens in a long one."""
    tokens = _TOKEN.findall(re.sub(r"\s+(#|//)\s.*", "", code).rstrip(":;,{ "))
    length = min(len(tokens), _SHORTEST_PART)
    if length >= _SHORTEST_LINE:
        for start in range(len(tokens) - length + 1):
            yield _spaced(tokens[start : start + length])


def _declared_name(line: str) -> str:
    found = _DECLARATION.search(line)
    return "".join(found.groups("")) if found else ""


def _spaced(tokens: list[str]) -> str:
    """Tokens in a form in which neither spacing nor the kind of quotes matters."""
    return f" {' '.join(tokens)} ".replace("'", '"')


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text))
