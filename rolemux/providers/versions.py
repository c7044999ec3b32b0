"""The releases of each agent CLI that RoleMux is known to work with."""

import re
from typing import NamedTuple


class Releases(NamedTuple):
    package: str
    least: str
    newest_tested: str


RELEASES = {
    "claude": Releases("@anthropic-ai/claude-code", "2.1.291", "2.1.358"),
    "codex": Releases("@openai/codex", "0.156.1", "0.177.3"),
    "copilot": Releases("@github/copilot", "1.0.87", "1.0.102"),
    "opencode": Releases("opencode-ai", "1.18.26", "1.19.5"),
    "gemini": Releases("@google/gemini-cli", "0.72.0", "0.72.0"),  # 0.61 fails to resume a session.
}


def version_in(text: str) -> str:
    found = re.search(r"\d+\.\d+(?:[.+-]?\w)*", text)
    return found[0] if found else ""


def needed_update(program: str, version: str) -> str:
    """What to do about a version below the least, or nothing."""
    known = RELEASES.get(program)
    # A build from source calls itself 0.0.0.
    if known is None or not any(_numbers(version)) or _numbers(version) >= _numbers(known.least):
        return ""
    return (
        f"RoleMux needs {known.least} or newer. Update it, as with `npm install -g {known.package}@latest`."
    )


def untested(program: str, version: str) -> str:
    """What to say of a version beyond the newest tested one, or nothing."""
    known = RELEASES.get(program)
    if known is None or _numbers(version) <= _numbers(known.newest_tested):
        return ""
    return f"The newest tested version is {known.newest_tested}. `rolemux doctor --live` tries this one."


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
