"""Holds a confined turn to an administrator's deny rules, as Claude Code itself reports them.

They may come from a server or a device policy, which no file shows. Claude Code keeps them with its own
sandbox, and runs commands without that where it cannot start, so RoleMux's sandbox has to keep them.
"""

from pathlib import Path

from msgspec.structs import replace

from rolemux.providers.agent_process import Json
from rolemux.providers.permissions import Permissions
from rolemux.sandbox.vendor_rules import claude_managed_rules


def managed_settings(reported: Json) -> Json:
    """The administrator's part of the answer to `get_settings`."""
    for source in reported.get("sources", []):
        match source:
            case {"source": "policySettings", "settings": dict(settings)}:
                return settings
    return {}


def with_managed_rules(permissions: Permissions, managed: Json) -> Permissions:
    """To be called before the turn's first command, which settles the sandbox's rules."""
    assert permissions.shell
    forbidden = permissions.forbidden + claude_managed_rules(managed, Path(permissions.root))
    shell = replace(permissions.shell, policy=replace(permissions.shell.policy, forbidden=forbidden))
    return replace(permissions, forbidden=forbidden, shell=shell)
