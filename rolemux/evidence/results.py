"""How one run of a check ended, test by test."""

from typing import Literal

from msgspec import Struct

Result = Literal["passed", "failed", "skipped"]


class Run(Struct, frozen=True):
    exit_code: int
    """It tells of all but the `runners`, since each of those is made to exit with 0."""
    timed_out: bool = False
    runners: tuple[str, ...] = ()
    """The known test runners that the command started."""
    tests: dict[str, Result] = {}
    unloadable: tuple[str, ...] = ()
    """The files or packages that could not be imported or compiled, and the runners that died."""
    output: str = ""
    """The end of what the command printed."""
    seconds: float = 0
    is_whole_suite: bool = False
    """Whether no known runner was started, so that nothing narrowed the run to some files."""

    def named(self, result: Result) -> list[str]:
        return [name for name, each in self.tests.items() if each == result]

    @property
    def passed(self) -> bool:
        """Whether nothing went wrong, which is also so if no test ran."""
        if self.timed_out or self.unloadable or self.named("failed"):
            return False
        return bool(self.runners) or self.exit_code == 0
