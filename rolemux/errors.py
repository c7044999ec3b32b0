"""The one exception that reaches a user as a message instead of a traceback."""

EXIT_USAGE = 2
EXIT_FAILED = 5


class RoleMuxError(Exception):
    """A refusal or failure whose message names the cause and the next step."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        exit_code: int = EXIT_USAGE,
        retryable: bool = False,
        result: object = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.exit_code = exit_code
        self.retryable = retryable
        self.result = result
