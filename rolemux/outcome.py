"""What a command answers, whoever asked: a terminal, a script or an MCP client."""

from typing import Any, Generic, Protocol, Self, TypeVar

from msgspec import Struct, structs

from rolemux.errors import EXIT_FAILED, RoleMuxError

Json = dict[str, Any]
Result = TypeVar("Result", covariant=True)
Other = TypeVar("Other")


class Confirm(Protocol):
    def __call__(self, what: str, /, *, is_new: bool = False) -> None:
        """Is told what a command would do, and raises unless a person agrees.

        A yes that came with the command does not count for what `is_new`, since nobody has read that yet.
        """


def agreed_already(what: str, *, is_new: bool = False) -> None:
    """The `Confirm` of a screen on which the person has just decided."""


class Advisory(Struct, frozen=True):
    code: str
    message: str


class About(Struct, frozen=True):
    id: str
    phase: str


class Problem(Struct, frozen=True):
    code: str
    message: str
    retryable: bool = False
    retry_at: str | None = None


class Paths(Struct, frozen=True):
    """The result of a refusal that is about certain files."""

    paths: list[str]


class RetryAt(Struct, frozen=True):
    """The result of a failure that may lift by itself."""

    retry_at: str | None


class Outcome(Struct, Generic[Result], frozen=True):
    """The fields of `result` are the keys that `envelope` prints."""

    result: Result
    task: About | None = None
    exit_code: int = 0
    error: Problem | None = None
    advisories: tuple[Advisory, ...] = ()

    @property
    def about(self) -> About:
        """`task`, for a command that always has one."""
        assert self.task
        return self.task

    def advising(self, *advisories: Advisory) -> Self:
        return structs.replace(self, advisories=tuple(dict.fromkeys((*self.advisories, *advisories))))

    def with_result(self, result: Other) -> "Outcome[Other]":
        return Outcome(result, self.task, self.exit_code, self.error, self.advisories)

    def with_fields(self, **fields: object) -> Self:
        assert isinstance(self.result, Struct)
        return structs.replace(self, result=structs.replace(self.result, **fields))

    def failing(self, error: Exception) -> Self:
        failure = failure_of(error)
        return structs.replace(self, exit_code=failure.exit_code, error=failure.error)


class Refused(RoleMuxError):
    """Ends a command early, with a whole outcome that says why."""

    def __init__(self, outcome: Outcome[object]) -> None:
        assert outcome.error
        super().__init__(outcome.error.code, outcome.error.message, exit_code=outcome.exit_code)
        self.outcome = outcome


def failure_of(error: Exception) -> Outcome[object]:
    if isinstance(error, Refused):
        return error.outcome
    known = explained(error)
    return Outcome(known.result, None, known.exit_code, Problem(known.code, known.message, known.retryable))


def explained(error: Exception) -> RoleMuxError:
    if isinstance(error, RoleMuxError):
        return error
    if isinstance(error, OSError):
        advice = "Check the path, its permissions and the free disk space, then run the command again."
        return RoleMuxError("IO_ERROR", f"{error}. {advice}", exit_code=EXIT_FAILED, retryable=True)
    advice = "This is a bug in RoleMux. Set ROLEMUX_DEBUG=1 to see the traceback, and please report it."
    return RoleMuxError("INTERNAL", f"{type(error).__name__}: {error}. {advice}", exit_code=EXIT_FAILED)
