"""Task ids: short slugs that are safe in a ref name, in a command and on a case-insensitive disk."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from rolemux.errors import RoleMuxError

LONGEST_ID = 64
INTEGRATION = "integration"
_SLUG = r"[a-z0-9]+(?:[-_][a-z0-9]+)*"
_TASK_ID = rf"{_SLUG}(?:--{_SLUG})?"
_SESSION_ID = r"\w[\w.:-]{0,199}"
_FILLER = {"a", "an", "the", "to", "of", "in", "for", "and", "please"}

UnitId = Annotated[str, Meta(pattern=rf"^{_SLUG}\Z", max_length=LONGEST_ID)]
TaskId = Annotated[str, Meta(pattern=rf"^{_TASK_ID}\Z", max_length=2 * LONGEST_ID + 2)]
SessionId = Annotated[str, Meta(pattern=rf"^{_SESSION_ID}\Z")]


def is_session_id(text: str) -> bool:
    return re.fullmatch(_SESSION_ID, text) is not None


def is_slug(text: str) -> bool:
    return len(text) <= LONGEST_ID and re.fullmatch(_SLUG, text) is not None


def is_task_id(text: str) -> bool:
    return len(text) <= 2 * LONGEST_ID + 2 and re.fullmatch(_TASK_ID, text) is not None


def slug_of(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text[:400]).encode("ascii", "ignore").decode().lower()
    words = [word for word in re.findall("[a-z0-9]+", plain) if word not in _FILLER]
    return "-".join(words[:4])[:28].strip("-") or "task"


def chosen_id(text: str) -> str:
    if text == "answer":
        raise RoleMuxError("BAD_ID", "`rolemux implement answer` is a command, so choose another --id.")
    if not is_slug(text):
        raise RoleMuxError(
            "BAD_ID",
            f"{text[:100]!r} cannot be a task id. Use up to {LONGEST_ID} lower-case letters and digits, with "
            f"single hyphens between them, such as --id {slug_of(text)}.",
        )
    return text


def starting_with(prefix: str, task_ids: Iterable[str]) -> list[str]:
    """The ids that a prefix may stand for. A plan's units count only once it goes past the plan's id."""
    names = [name for name in task_ids if name.startswith(prefix)]
    if "--" in prefix:
        return names
    return [name for name in names if "--" not in name]


def child_id(plan_id: str, unit_id: str) -> str:
    return f"{plan_id}--{unit_id}"


def root_id(task_id: str) -> str:
    """The plan that a unit or an integration belongs to; any other task is its own root."""
    return task_id.partition("--")[0]


def unit_name(task_id: str) -> str:
    """The unit's id within its plan, or INTEGRATION; "" for a task that belongs to no plan."""
    return task_id.partition("--")[2]
