"""Keeps this machine's paths and credentials out of task state, which travels."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from rolemux.credentials import redacted, without_known_keys, without_url_passwords
from rolemux.tasks.limits import bounded_text
from rolemux.text import without_escapes
from rolemux.workspace.workspace import Workspace


def without_credentials(workspace: Workspace, text: str) -> str:
    providers = workspace.config.values.providers.values()
    return redacted(text, also=[each.api_key_env for each in providers if each.api_key_env])


def harmless(workspace: Workspace, output: str) -> str:
    """For what a command or a tool printed, which may be a file of keys or drive a terminal."""
    text = without_credentials(workspace, without_escapes(output))
    return without_url_passwords(without_known_keys(text))


def portable(workspace: Workspace, text: str) -> str:
    return without_credentials(workspace, without_local_paths(workspace, text))


def without_local_paths(workspace: Workspace, text: str) -> str:
    """For prose: the checkout's path becomes relative, and the home folder `~`."""
    for folder, inside, itself in ((workspace.repo.root, "", "."), (Path.home(), "~/", "~")):
        for spelling in {str(folder), json.dumps(str(folder))[1:-1]} - {"/"}:
            # A JSON escape such as \n may stand right before the path.
            whole = rf"(?:(?<![\w./~-])|(?<=\\[nrt])){re.escape(spelling)}"
            text = re.sub(rf"{whole}(?![\w/-]|\.\w)", itself, re.sub(f"{whole}/", inside, text))
    return text


def portable_message(workspace: Workspace, message: str) -> str:
    return without_url_passwords(portable(workspace, message))[:4000]


def persons_text(workspace: Workspace, text: str, what: str) -> str:
    return portable(workspace, bounded_text(text, what))


def scrubber(workspace: Workspace) -> Callable[[str, bool], str]:
    """For a reply's fields. A command keeps its paths, since a rewritten one might no longer run."""
    return lambda text, is_command: (without_credentials if is_command else portable)(workspace, text)


def shell_commands(workspace: Workspace, commands: Iterable[str]) -> tuple[str, ...]:
    cleaned = (without_credentials(workspace, bounded_text(command, "command")) for command in commands)
    return tuple(dict.fromkeys(cleaned))
