"""The shell of a role that a model API plays."""

import threading
from collections.abc import Callable

from rolemux.providers import shell_tool
from rolemux.providers.permissions import Permissions


def shell_of(permissions: Permissions, stop: threading.Event) -> Callable[..., str]:
    def shell(command: str, timeout_seconds: int = shell_tool.DEFAULT_SECONDS) -> str:
        return shell_tool.run_command(permissions, command, timeout_seconds, stop)

    shell.__doc__ = shell_tool.DESCRIPTION
    return shell
