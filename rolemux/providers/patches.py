"""The patch format of OpenAI's models, which Codex and Copilot both apply."""

import re

_PATCHED_PATH = re.compile(r"^\s*\*\*\* *(?:(?:Add|Update|Delete) File|Move to):(.*)$", re.MULTILINE)


def patched_paths(patch: str) -> list[str]:
    return [path.strip() for path in _PATCHED_PATH.findall(patch)]
