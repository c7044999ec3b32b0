"""Puts RoleMux's sandbox in the place of Codex's own, which can neither be nested nor meet the same rules.

Codex goes on when a hook fails or is not loaded, so each of those ways is closed here.
"""

import re
import shlex
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from rolemux.errors import RoleMuxError
from rolemux.providers.agent_process import json_file
from rolemux.providers.permissions import Permissions
from rolemux.sandbox.shell import LAUNCHER

FLAGS = ("--sandbox", "danger-full-access", "--dangerously-bypass-hook-trust")
ADMINISTRATORS_FOLDER = Path("/etc/codex")
_BLOCK = "{ echo 'RoleMux could not check this call.' >&2; exit 2; }"
_LONGER_THAN_ANY_TURN_SECONDS = 7 * 24 * 3600


def guarded(permissions: Permissions, scratch: Path, user: dict[str, Any], home: Path) -> dict[str, Any]:
    """The configuration that goes with FLAGS."""
    if file := _turned_off_by():
        problem = f"{file} turns off the hook that holds Codex to the sandbox."
        raise RoleMuxError("NO_SANDBOX", f'{problem} Set mode = "listed" under [sandbox], and resume.')
    command = f"{permissions.hook_command(f'{__package__}.guard', scratch)} || {_BLOCK}"
    hook = {"type": "command", "command": command, "timeout": _LONGER_THAN_ANY_TURN_SECONDS}
    backstop = _backstop(permissions, scratch)
    return {
        "features.hooks": True,
        "hooks.PreToolUse": [{"matcher": "^(Bash|apply_patch|view_image)$", "hooks": [hook]}],
        "hooks.state": {key: {"enabled": False} for key in _users_hooks(user, home)},
        "shell_environment_policy.set": {"BASH_ENV": str(backstop), "ZDOTDIR": str(backstop.parent)},
        "include_permissions_instructions": False,  # They would say that nothing is confined.
    }


def _turned_off_by() -> Path | None:
    """An administrator's files beat any flag."""
    for file in (ADMINISTRATORS_FOLDER / name for name in ("requirements.toml", "managed_config.toml")):
        with suppress(OSError, ValueError):  # Codex itself reports a broken file.
            match tomllib.loads(file.read_text(encoding="utf-8-sig")):
                case {"allow_managed_hooks_only": True} | {
                    "features": {"hooks": False} | {"codex_hooks": False}
                }:
                    return file
    return None


def _backstop(permissions: Permissions, scratch: Path) -> Path:
    """bash and zsh read this first, and so run nothing that the hook has not seen."""
    assert permissions.shell
    start = shlex.join([LAUNCHER, f"{permissions.shell.policy.commands}/"]).removesuffix("'")
    file = scratch / ".zshenv"
    file.write_text(
        f'case "$BASH_EXECUTION_STRING$ZSH_EXECUTION_STRING" in {shlex.quote(start)}*) ;;\n'
        "*) echo 'This command did not pass through the sandbox of RoleMux.' >&2; exit 126 ;; esac\n"
    )
    return file


def _users_hooks(user: dict[str, Any], home: Path) -> list[str]:
    """Each by the key that turns it off. One of them could otherwise rewrite a command after the guard."""
    tables = {"config.toml": user.get("hooks"), "hooks.json": json_file(home / "hooks.json").get("hooks")}
    return [
        f"{folder / name}:{re.sub('(?<=.)(?=[A-Z])', '_', event).lower()}:{place}:{number}"
        for name, table in tables.items()
        if isinstance(table, dict)
        for event, groups in table.items()
        if isinstance(groups, list)
        for place, group in enumerate(groups)
        if isinstance(group, dict)
        for number, _ in enumerate(group.get("hooks") or ())
        for folder in {home, home.resolve()}
    ]
