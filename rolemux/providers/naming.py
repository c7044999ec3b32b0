"""Tells another model from another name for the same one."""

import re

_SNAPSHOT = re.compile(
    r"\d{4}-\d\d-\d\d|(?<=[-@])(?:\d\d-\d\d(?:\d\d)?|\d{3,8})\b|:(?:latest|free|nitro|floor)$"
)
# What a cloud or a context size adds to a name: us.anthropic.NAME-v1:0, NAME[1m].
_DECORATION = re.compile(r"^([\w-]+\.)?anthropic\.|(-v\d+:\d+|-v1)?(\[\w+\])?$")
_FILLER = {"latest", "preview", "exp", "0"}
_TIERS = {"mini", "nano", "lite", "pro", "flash"}


def is_same_model(asked: str, served: str) -> bool:
    """An alias may grow a date, a maker or a variant. It may not change its words, version or tier."""
    routes = asked.startswith(("~", "@", "openrouter/")) or asked == "auto"
    # A server with one model file answers to any name, and reports the file's.
    if not served or routes or served.endswith(".gguf"):
        return True
    wanted, extra = _words(asked), _words(served)
    for word in wanted:
        if word not in extra:
            return False
        extra.remove(word)
    version = [word for word in wanted if word.isdigit()]
    if version and "latest" not in asked and version != [word for word in _words(served) if word.isdigit()]:
        return False
    return _TIERS.isdisjoint(extra)


def is_same_claude(asked: str, answered: str) -> bool:
    """A Bedrock inference profile does not say which model it stands for."""
    return asked.startswith("arn:") or is_same_model(
        *(_DECORATION.sub("", name) for name in (asked, answered))
    )


def _words(name: str) -> list[str]:
    bare = _SNAPSHOT.sub("", name.lower().rsplit("/", 1)[-1])
    return [word for word in re.findall(r"[a-z0-9]+", bare) if word not in _FILLER]
