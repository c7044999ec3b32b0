"""What a conversation is made of, and what it tells whoever shows it."""

from msgspec import Struct

from rolemux.chat.setup import ChatRole
from rolemux.providers.protocol import Notice, TextDelta, ToolCall, UsageReport


class Request(Struct, frozen=True):
    """One thing that a mode asks of one role."""

    role: ChatRole
    instructions: str
    prompt: str
    activity: str
    is_reasoning: bool = False
    """Work on the way to the answer, and not the answer."""


class Started(Struct, frozen=True):
    """A role begins to speak. Text and tool calls follow, then its `Message` unless it fails."""

    request: Request
    model: str
    has_tools: bool


class Message(Struct, frozen=True):
    role: str
    """`user` or `assistant`."""
    content: str
    model: str = ""
    model_role: str = ""
    is_reasoning: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    thoughts: str = ""
    """What the model thought of its own accord. It is shown, and not kept."""


ChatEvent = Started | TextDelta | ToolCall | UsageReport | Notice | Message
"""A `UsageReport` counts everything since the conversation was opened."""
