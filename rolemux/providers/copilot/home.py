"""The folder that Copilot takes for its home during a turn: the person's, without what runs programs.

No flag turns hooks off, and one that rewrites a command could take it out of the sandbox. A folder's trust
stays behind too, since it would load the repository's hooks and servers, which a model may have written.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rolemux.config.disk import replace_text
from rolemux.providers.agent_process import Json
from rolemux.sandbox.policy import remove, short_name
from rolemux.sandbox.vendor_rules import read_settings

_TURNS = "rolemux"
_STATE = "config.json"
_SETTINGS = (_STATE, "settings.json", "settings.local.json")
_LEFT_OUT = (_TURNS, "hooks", "extensions", "installed-plugins", "mcp-config.json", "lsp-config.json")
# Older versions spell them with underscores.
_KEYS_LEFT_OUT = (
    "hooks",
    "disableallhooks",
    "disabledhooks",
    "trustedfolders",
    "installedplugins",
    "enabledplugins",
)
_TOKENS = ("authTokens", "copilotTokens")


def copilot_home() -> Path:
    return Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot").absolute()


@contextmanager
def home_without_hooks(scratch: Path) -> Iterator[Path]:
    """It lies inside the person's, which no role can read, since its settings may hold the login."""
    theirs = copilot_home()
    home = theirs / _TURNS / short_name(scratch)
    for folder in (theirs, theirs / "session-state"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    remove(home)  # A turn that was killed has left it.
    home.mkdir(mode=0o700, parents=True)
    try:
        for entry in theirs.iterdir():
            if entry.name in _SETTINGS:
                (home / entry.name).write_text(json.dumps(_without_hooks(_table_in(entry))))
            elif entry.name not in _LEFT_OUT:
                (home / entry.name).symlink_to(entry)
        with _keeping_the_login(home / _STATE, theirs / _STATE):
            yield home
    finally:
        remove(home)


@contextmanager
def _keeping_the_login(copy: Path, original: Path) -> Iterator[None]:
    """On a machine with no keychain, a token that Copilot renews would otherwise go with the copy."""
    before = _table_in(copy)
    try:
        yield
    finally:
        after = _table_in(copy)
        renewed = {key: after[key] for key in _TOKENS if after.get(key) and after[key] != before.get(key)}
        if renewed and (state := _table_in(original)):
            replace_text(original, json.dumps(state | renewed, indent=2))


def _without_hooks(settings: Json) -> Json:
    kept = (key for key in settings if key.replace("_", "").lower() not in _KEYS_LEFT_OUT)
    return {key: settings[key] for key in kept}


def _table_in(file: Path) -> Json:
    settings = read_settings(file)
    return settings if isinstance(settings, dict) else {}
