"""What a command answers, whoever asked: a terminal, a script or an MCP client."""

from typing import Any, Self

from msgspec import Struct, structs

from rolemux.errors import EXIT_FAILED, RoleMuxError

Json = dict[str, Any]
# The exit codes of a task that waits for a person or for another process, which is no trouble.
_AWAITING = (3, 6)


class Advisory(Struct, frozen=True):
    code: str
    message: str


class Outcome(Struct, frozen=True):
    result: Json = {}
    task: Json = {}
    exit_code: int = 0
    error: Json = {}
    advisories: tuple[Advisory, ...] = ()

    @classmethod
    def of_error(cls, error: Exception) -> Self:
        if not isinstance(error, RoleMuxError):
            error = _unexpected(error)
        problem = {"code": error.code, "message": error.message, "retryable": error.retryable}
        return cls(error.result, error.task, error.exit_code, problem)

    def advising(self, *advisories: Advisory) -> Self:
        return structs.replace(self, advisories=(*self.advisories, *advisories))

    def adding(self, **fields: object) -> Self:
        return structs.replace(self, result={**self.result, **fields})

    def succeeded(self) -> Self:
        """For a command that did its job whatever the task's status: the task's trouble is only reported."""
        trouble = None if self.exit_code in _AWAITING else self.error
        return structs.replace(self.adding(failure=trouble), exit_code=0, error={})


def _unexpected(error: Exception) -> RoleMuxError:
    if isinstance(error, OSError):
        advice = "Check the path, its permissions and the free disk space, then run the command again."
        return RoleMuxError("IO_ERROR", f"{error}. {advice}", exit_code=EXIT_FAILED, retryable=True)
    advice = "This is a bug in RoleMux. Set ROLEMUX_DEBUG=1 to see the traceback, and please report it."
    return RoleMuxError("INTERNAL", f"{type(error).__name__}: {error}. {advice}", exit_code=EXIT_FAILED)
