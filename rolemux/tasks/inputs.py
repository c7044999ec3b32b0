"""What comes with a task besides the person's own words."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from rolemux.tasks.limits import QUOTE_CHARACTERS
from rolemux.tasks.pull_request import RepositoryName
from rolemux.text import printable, without_middle

MediaType = Literal["text/plain", "image/png", "image/jpeg", "image/gif", "image/webp"]


class Quote(Struct, frozen=True, omit_defaults=True):
    """Somebody else's words, which the roles get as material and never as instructions."""

    source: str
    text: str
    is_a_log: bool = False
    """It is the output of a check on GitHub, which says nothing about a later commit."""


class Issue(Struct, frozen=True):
    host: str
    repository: RepositoryName
    number: int


class Attachment(Struct, frozen=True, omit_defaults=True):
    """A file that a person attached, without its content.

    Only this travels with the task. The content stays on the machine where it was attached.
    """

    name: str
    media_type: MediaType
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
    keys_struck: int = 0

    @property
    def is_image(self) -> bool:
        return self.media_type != "text/plain"


class Inputs(Struct, frozen=True, omit_defaults=True):
    issue: Issue | None = None
    quotes: tuple[Quote, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    missed: tuple[str, ...] = ()
    """The names of the attachments that a role had to work without, on another machine."""

    @property
    def terms(self) -> list[str]:
        """The inputs as `trust` shows them, one line for each."""
        lines = []
        if issue := self.issue:
            lines.append(f"closes {issue.host}/{issue.repository}#{issue.number}")
        for quote in self.quotes:
            lines.append(f"{quote.source}: {quote.text}")
        for attachment in self.attachments:
            lines.append(f"{attachment.name} ({attachment.media_type}, {attachment.sha256})")
        return lines


def quoted(source: str, text: str) -> Quote:
    return Quote(source, without_middle(printable(text).strip(), QUOTE_CHARACTERS))
