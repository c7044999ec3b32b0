"""What every provider offers: one turn as a stream of neutral events, its models, and its login."""

import base64
import threading
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from msgspec import Struct, field

from rolemux.providers.mailbox import Mailbox
from rolemux.sandbox.policy import Sandbox
from rolemux.tasks.roles import Profile
from rolemux.tasks.scope import Scope
from rolemux.tasks.usage import Tokens

if TYPE_CHECKING:
    from rolemux.process.child import Child


class Image(Struct, frozen=True):
    file: Path
    media_type: str

    def encoded(self) -> str:
        return base64.b64encode(self.file.read_bytes()).decode()


class Turn(Struct, frozen=True, kw_only=True):
    profile: Profile
    instructions: str
    """The role's standing instructions, the same on every turn of a session."""
    prompt: str
    images: tuple[Image, ...] = ()
    """They go with the prompt."""
    root: Path
    """The real path of the folder to work in."""
    checkout: Path | None = None
    """The person's checkout, whose settings count, if the turn works elsewhere."""
    scratch: Path
    """An existing private folder that no other turn uses at the same time, and that a retry gets again."""
    transcripts: Path
    """Where a provider that keeps no sessions of its own stores their history, by session id."""
    schema: dict[str, Any] | None = None
    """The reply's JSON Schema; None asks for free text, streamed as `TextDelta`."""
    session: str | None = None
    """The exact session to resume; None starts one."""
    resumable: bool = True
    """False says that no later turn will resume this one, so its history need not be saved.

    It then leaves `session` as it was. Only a provider that `copies_sessions` may be given both.
    """
    write_scope: Scope | None = None
    """None is read-only."""
    generators: tuple[str, ...] = ()
    """The commands that get a generator's rights when a writing turn types them exactly."""
    sandbox: Sandbox | None = None
    """Gives the turn a shell for any command, inside this sandbox. None leaves it file tools only."""
    hidden: tuple[str, ...] = ()
    """Paths that no tool may read, with a sandbox or without."""
    copies: Path | None = None
    """Where each file is kept before a tool replaces it. Commands then change nothing, as they keep none."""
    tools: tuple[Callable[..., str], ...] | None = None
    """Replaces the repository tools of a model API. Agent CLIs keep their own, but () turns those off."""
    base_url: str | None = None
    """Sends this turn through a proxy instead of the provider's own endpoint."""
    mailbox: Mailbox | None = None
    """That of `scratch`. A provider that can passes its messages on at the next tool call or reply."""
    stop: threading.Event = field(default_factory=threading.Event)
    """Once set, the stream ends within moments, with no further event owed."""
    when_ready: Callable[[], "Turn"] | None = None
    """Only for a vendor that `starts_early`. After `Waiting`, it gives this turn with its prompt."""

    @property
    def is_on_a_copy(self) -> bool:
        return self.session is not None and not self.resumable


class Waiting(Struct, frozen=True):
    """The program of a turn with `when_ready` has been started, and has been sent nothing."""

    child: "Child"


class SessionKnown(Struct, frozen=True):
    """Sent as early as possible, so that a killed turn can be resumed."""

    id: str


class ModelTurn(Struct, frozen=True):
    """The model answered one request."""

    model: str = ""
    """The name of the model that answered, if the provider gives it."""


class AnsweredBy(Struct, frozen=True):
    """Names the model that answered, for a provider that tells this apart from its requests."""

    model: str


class NextRequest(Struct, frozen=True):
    """The provider is about to ask the model again, and will not if `stop` is set in answer to this."""


class Compacted(Struct, frozen=True):
    """The provider has replaced the session's history, prompts included, with a summary."""


class ToolCall(Struct, frozen=True):
    name: str
    detail: str = ""
    id: str = ""
    """Pairs it with its result, since calls may run side by side."""


class Said(Struct, frozen=True):
    """One whole message of the model's, which may be empty."""

    text: str


class ToolResult(Struct, frozen=True):
    """What the model was told of a call."""

    text: str
    call_id: str = ""


class Refused(Struct, frozen=True):
    """RoleMux did not allow a command, a write or a read."""

    what: str
    reason: str


class FileWritten(Struct, frozen=True):
    """A write, move or deletion that took place, not one that was refused. Absolute or relative to root."""

    path: str


class Output(Struct, frozen=True):
    """The provider sent this many more bytes."""

    size: int


class TextDelta(Struct, frozen=True):
    text: str
    reasoning: bool = False


class UsageReport(Struct, frozen=True):
    """Everything spent so far by this invocation or, if `cumulative`, by its session. The last one counts."""

    tokens: Tokens
    cumulative: bool = False


class Notice(Struct, frozen=True):
    """Something that the user should hear about a turn; it becomes an advisory."""

    code: str
    message: str


class Reply(Struct, frozen=True):
    """The final answer, unvalidated: JSON text under a schema. A turn that ends without one was silent."""

    text: str


FailureCode = Literal[
    "RATE_LIMITED", "AUTH_REQUIRED", "PROVIDER_UNAVAILABLE", "MODEL_MISMATCH", "SESSION_LOST", "TOO_LARGE"
]


class Failed(Struct, frozen=True):
    """Typed from the provider's error events, never from a model's prose. It voids any reply."""

    code: FailureCode
    message: str
    retry_at: float | None = None
    """Seconds since the epoch."""
    may_be_brief: bool = False
    """An overload or a rate limit that the provider has not waited out, so asking again soon may help."""


Event = (
    Waiting
    | SessionKnown
    | ModelTurn
    | AnsweredBy
    | NextRequest
    | Compacted
    | Said
    | ToolCall
    | ToolResult
    | Refused
    | FileWritten
    | Output
    | TextDelta
    | UsageReport
    | Notice
    | Reply
    | Failed
)
Events = Generator[Event, None, None]


class Model(Struct, frozen=True, omit_defaults=True):
    id: str
    label: str = ""
    efforts: tuple[str, ...] = ()
    speeds: tuple[str, ...] = ()
    successor: str = ""
    """The model that the vendor moves this one's users to."""


class Auth(Struct, frozen=True):
    state: Literal["ready", "signed_out", "missing", "unreachable", "too_old"]
    remedy: str = ""
    version: str = ""
    billing: Literal["subscription", "api_key", "local", "unknown"] = "unknown"
    login_command: tuple[str, ...] = ()
    """The provider's own interactive login, if it has one."""
    caveat: str = ""


class Provider(Protocol):
    @property
    def copies_sessions(self) -> bool:
        """Whether a turn can go on from a session and leave that session as it was."""

    @property
    def tells_of_summaries(self) -> bool:
        """Whether `Compacted` is sure to come when it summarises a session. If not, no review resumes one."""

    def run(self, turn: Turn) -> Events:
        """One invocation. Failures are events. Closing the stream ends every process that it started."""

    def remembers(self, session: str, mark: str, transcripts: Path) -> bool:
        """Whether the saved session holds the message with this mark, so that no kill can lose it."""

    def models(self) -> list[Model]:
        """Calls no model. Raises RoleMuxError when the provider cannot say."""

    def takes_images(self, model: str) -> bool:
        """Calls no model. False only where the provider knows that it cannot."""

    def auth(self) -> Auth:
        """Calls no model."""
