"""Tells another model from another name for the same one."""

import re

_SNAPSHOT = re.compile(r"\d{4}-\d\d-\d\d|(?<=[-@])(?:\d\d-\d\d(?:\d\d)?|\d{3,8})\b")
# OpenRouter's ways to run the same model.
_ROUTING = re.compile(r"@preset/.*|(:(free|nitro|floor|online|exacto|extended|thinking))+$")
# Where or how it runs: Ollama's cloud, LM Studio's quantisation, a host behind Hugging Face's router.
_HOSTING = re.compile(r"[-:]cloud$|@(i?q\d\w*|b?f16|\dbit)$|^([^/]+/[^:]+):[a-z-]+$")
# Azure's deployments leave the dot out: gpt-35-turbo, gpt-41.
_DOTLESS = re.compile(r"(?<=gpt-\d)(?=\d\b)")
# What a cloud or a context size adds to a name: us.anthropic.NAME-v1:0, NAME[1m].
_DECORATION = re.compile(r"^([\w-]+\.)?anthropic\.|(-v\d+:\d+|-v1)?(\[\w+\])?$")
CLAUDE_FAMILIES = ("fable", "opus", "sonnet", "haiku")
_FILLER = {"latest", "preview", "exp", "0"}
_TIERS = {"mini", "nano", "lite", "pro", "flash"}
# A deployment is often named after its model, with its owner before that and its purpose after.
_FAMILY = re.compile(
    r"claude|opus|sonnet|haiku|fable|gpt|o\d|gemini|gemma\d*|llama\d*|qwen\d*|deepseek|mistral|grok|kimi|glm"
)
_PURPOSES = {"prod", "production", "staging", "dev", "test", "deployment", "default", "global", "eu", "us"}


def is_same_model(asked: str, served: str) -> bool:
    """An alias may grow a date, a maker or a variant. It may not change its words, version or tier."""
    routes = asked.startswith(("~", "@", "openrouter/")) or asked == "auto"
    # A server with one model file answers to any name, and reports the file's.
    if not served or routes or "gguf" in served.lower():
        return True
    asked, served = _bare(asked), _bare(served)
    wanted, extra = _without_deployment(_words(asked)), _words(served)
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
    return asked.startswith("arn:") or is_same_model(_DECORATION.sub("", asked), answered)


def is_other_family(asked: str, chosen: str) -> bool:
    """Whether each names one of Claude's families, and not the same."""
    wanted, got = ({word for word in _words(name) if word in CLAUDE_FAMILIES} for name in (asked, chosen))
    return bool(wanted and got) and wanted.isdisjoint(got)


def recorded_name(served: str) -> str:
    """A server's name for its model, fit for a commit and without this machine's folders, or nothing."""
    name = served.rsplit("/", 1)[-1] if served.startswith(("/", ".", "~")) else served
    return name if re.fullmatch(r"\w[\w.:/@+\[\]-]{0,255}", name) else ""


def _bare(name: str) -> str:
    name = _HOSTING.sub(r"\2", _ROUTING.sub("", name))
    name = _DOTLESS.sub(".", name.rsplit("/", 1)[-1])
    return _DECORATION.sub("", name) if "claude" in name else name


def _words(name: str) -> list[str]:
    bare = _SNAPSHOT.sub("", name.lower())
    return [word for word in re.findall(r"gpt(?=\d)|[a-z0-9]+", bare) if word not in _FILLER]


def _without_deployment(words: list[str]) -> list[str]:
    for start, word in enumerate(words):
        if _FAMILY.fullmatch(word):
            return [word for word in words[start:] if word not in _PURPOSES]
    return words
