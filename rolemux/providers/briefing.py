"""The one message of a turn, for programs that take no system prompt."""

import json
from hashlib import sha256
from pathlib import Path

from rolemux.process.folders import make_folder
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn
from rolemux.providers.tool_rules import tool_rules
from rolemux.text import fenced


def message_of(turn: Turn, about_the_shell: str = "") -> str:
    """It opens with a heading, so that no prompt is taken for a slash command."""
    sections = {}
    if not (turn.session and _mark(turn, turn.session).exists()):
        sections["Instructions"] = turn.instructions
    if turn.schema is not None or turn.write_scope or turn.sandbox:
        sections["Shell"] = tool_rules(Permissions.of(turn)) + about_the_shell
    sections["Request"] = turn.prompt
    if turn.schema is not None:
        schema = fenced(json.dumps(turn.schema, separators=(",", ":")), "json")
        sections["Reply"] = (
            f"Your last message is one JSON object of this schema, and nothing else.\n{schema}"
        )
    return "\n\n".join(
        f"# {title}\n\n{text}" for title, text in sections.items() if text or title == "Request"
    )


def note_briefed(turn: Turn, session: str) -> None:
    """Call once the model has replied: a program may drop the message of a turn that failed."""
    make_folder(turn.transcripts)
    _mark(turn, session).touch()


def _mark(turn: Turn, session: str) -> Path:
    briefing = f"{session}\n{turn.instructions}".encode(errors="replace")
    return turn.transcripts / f"{sha256(briefing).hexdigest()[:32]}.briefed"
