"""What a provider adds to a role's instructions: the rules of its tools, and the form of its reply."""

import json
from hashlib import sha256
from pathlib import Path

from rolemux.process.folders import make_folder
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn
from rolemux.sandbox.policy import Policy
from rolemux.text import fenced


def tool_rules(permissions: Permissions) -> str:
    """What the turn's tools really allow, in this mode and on this platform."""
    if not permissions.has_tools:
        return ""
    if permissions.shell is None:
        return "You have file tools and no shell. If the work needs a command, say so in your reply."
    policy = permissions.shell.policy
    if not policy.sandbox.confines:
        limit = "Change no file outside the scope" if policy.scope else "Change no file of the repository"
        return f"Your shell runs any command, with no sandbox. {limit}, and leave git's own state alone."
    sentences = [
        "Your shell runs any command, in a sandbox. Search with it too.",
        _what_commands_write(policy),
        "Keep scratch files in $TMPDIR, which lasts for this turn.",
        "Keys and the home folder are hidden.",
        "git can only read, so `stash`, `checkout` and `commit` fail.",
        "`git show HEAD:PATH` gives the committed file.",
    ]
    if permissions.scope and not policy.scope:
        sentences.append("Make lasting changes with your file tools.")
    if not policy.sandbox.network:
        sentences.append("It has no network.")
        if policy.rights.ports and policy.sandbox.ports:
            ports = ", ".join(map(str, policy.sandbox.ports))
            sentences.append(f"These ports of localhost are open: {ports}.")
    if generators := "; ".join(f"`{each}`" for each in permissions.shell.generators):
        only = "Only these commands can download and install, and only when typed exactly and alone"
        sentences.append(f"{only}: {generators}.")
    if policy.sandbox.kind == "bubblewrap":
        sentences.append("A server lives only for the command that starts it, so start and use it in one.")
    sentences.append(
        "If the sandbox stops something that you need, ask for it or say so in your reply; "
        "do not work around it."
    )
    return " ".join(sentences)


def _what_commands_write(policy: Policy) -> str:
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


def instructions_with_rules(instructions: str, permissions: Permissions) -> str:
    return "\n\n".join(filter(None, [instructions, tool_rules(permissions)]))


def message_of(turn: Turn, permissions: Permissions, about_the_shell: str = "") -> str:
    """The one message of a turn, for programs that take no system prompt.

    It opens with a heading, so that no prompt is taken for a slash command.
    """
    sections = []
    if turn.instructions and not (turn.session and _mark(turn, turn.session).exists()):
        sections.append(f"# Instructions\n\n{turn.instructions}")
    if rules := tool_rules(permissions):
        sections.append(f"# Tools\n\n{rules}{about_the_shell}")
    sections.append(f"# Request\n\n{turn.prompt}")
    if turn.schema is not None:
        schema = fenced(json.dumps(turn.schema, separators=(",", ":")), "json")
        form = "Your last message is one JSON object of this schema, and nothing else."
        sections.append(f"# Reply\n\n{form}\n{schema}")
    return "\n\n".join(sections)


def note_briefed(turn: Turn, session: str) -> None:
    """Records that a session has its instructions. Call it after a reply: a failed turn may be dropped."""
    if turn.is_on_a_copy:
        return
    make_folder(turn.transcripts)
    _mark(turn, session).touch()


def forget_briefing(turn: Turn, session: str) -> None:
    """Has the session's next message carry its instructions again."""
    _mark(turn, session).unlink(missing_ok=True)


def _mark(turn: Turn, session: str) -> Path:
    briefing = f"{session}\n{turn.instructions}".encode(errors="replace")
    return turn.transcripts / f"{sha256(briefing).hexdigest()[:32]}.briefed"
