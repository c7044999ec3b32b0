"""Tells a role what its shell really allows, in this mode and on this platform."""

from rolemux.providers.permissions import Permissions
from rolemux.sandbox.policy import Policy

_LIFETIME = "A server lives only for the command that starts it, so start and use it in one."
_OWN_COMMANDS = "The task's own commands, typed exactly as listed and alone, run outside the sandbox."
_NO_WAY_ROUND = "If the sandbox stops something that you need, say so in your reply; do not work around it."


def tool_rules(permissions: Permissions) -> str:
    if not permissions.has_tools:
        return ""
    if permissions.shell is None:
        return (
            permissions.listed_commands if permissions.scope else "You can read files, but run no commands."
        )
    policy = permissions.shell.policy
    if not policy.sandbox.confines:
        limit = "Change no file outside the scope" if policy.scope else "Change no file of the repository"
        return f"Your shell runs any command, with no sandbox. {limit}, and leave git's own state alone."
    offline = "" if policy.sandbox.network else "There is no network, so nothing can be installed."
    sentences = [
        "Your shell runs any command, in a sandbox.",
        _writes(policy),
        "Keep scratch files in $TMPDIR, which lasts for this turn.",
        offline,
        "Keys are hidden.",
        "git can only read, so `stash`, `checkout` and `commit` fail.",
        "`git show HEAD:PATH` gives the committed file.",
        _LIFETIME if policy.sandbox.kind == "bubblewrap" else "",
        _OWN_COMMANDS if permissions.shell.own_commands and not policy.sandbox.checks else "",
        _NO_WAY_ROUND,
    ]
    return " ".join(filter(None, sentences))


def instructions_with_rules(instructions: str, permissions: Permissions) -> str:
    return "\n\n".join(filter(None, [instructions, tool_rules(permissions)]))


def _writes(policy: Policy) -> str:
    if policy.scope:
        return (
            "It can change your scope, caches and build output; all else is read-only, so give formatters "
            "the files to change. Remove any file that you make outside the scope. In a large scope it may "
            "find some files read-only: change those with your file tools."
        )
    if policy.sandbox.overlays:
        return (
            "What it writes in the repository goes to a private copy, which is discarded after this turn: "
            "experiment freely, but only the shell sees your edits."
        )
    return "The repository's files are read-only. To try an edit, copy what you need to $TMPDIR."
