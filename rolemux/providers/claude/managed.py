"""What an administrator's settings, as Claude Code itself reports them, mean for a turn.

They may come from a server or a device policy, which no file shows. Claude Code keeps their deny rules with
its own sandbox, and runs commands without that where it cannot start, so RoleMux has to keep them.
"""

from pathlib import Path

from rolemux.providers.agent_process import Json
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Events, Failed, Notice
from rolemux.sandbox.vendor_rules import claude_managed_rules, claude_reopened_paths

_WAY_ROUND = 'Set mode = "no_shell" under [sandbox], or give the role another provider.'


def with_managed_rules(permissions: Permissions, reported: Json) -> Permissions:
    """`permissions` with the administrator's deny rules. `reported` is the answer to `get_settings`."""
    for source in reported.get("sources", []):
        match source:
            case {"source": "policySettings", "settings": dict(settings)}:
                return permissions.forbidding(claude_managed_rules(settings, Path(permissions.root)))
    return permissions


def conflicts_with(permissions: Permissions, settings: Json) -> Events:
    """The failure or the notice that is due when the `settings` in force undo these permissions."""
    if settings.get("allowManagedPermissionRulesOnly") is True:
        problem = "Claude Code: an administrator's allowManagedPermissionRulesOnly turns off the rules that"
        if permissions.confinement:
            message = f"{problem} hold it to RoleMux's sandbox, so the turn was stopped. {_WAY_ROUND}"
            yield Failed("PROVIDER_UNAVAILABLE", message)
        # It then reads all of the root unasked, which is harmless only where nothing there is hidden.
        elif not permissions.shell and permissions.refusal_to_search(permissions.root):
            message = f"{problem} keep it from hidden files here. Give the role another provider."
            yield Failed("PROVIDER_UNAVAILABLE", message)
    if not permissions.confinement:
        return
    reopened = claude_reopened_paths(settings, Path(permissions.root))
    match settings:
        case {"sandbox": {"enabled": True}} if reopened:
            yield Failed(
                "PROVIDER_UNAVAILABLE",
                f"Claude Code: an administrator's denyRead of {reopened[0]} has exceptions in allowRead. "
                f"RoleMux's sandbox cannot keep such a rule, so the turn was stopped. {_WAY_ROUND}",
            )
        case {"sandbox": {"enabled": True}}:
            yield Notice(
                "SANDBOX_BROKEN",
                "An administrator has turned on Claude Code's own sandbox. RoleMux's cannot start inside "
                f"it, so the role's commands may all fail. {_WAY_ROUND}",
            )
