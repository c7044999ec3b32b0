"""What a task asks a person to grant."""

from msgspec import Struct


class Needs(Struct, frozen=True, omit_defaults=True):
    """What one yes to a question grants."""

    paths: tuple[str, ...] = ()
    """For the scope."""
    commands: tuple[str, ...] = ()
    """For the generators."""
    large_copy: bool | None = None
    """Copying the checkout's large dependencies into the worktree."""
    without_checks: tuple[str, ...] = ()
    """Checks to go on without. Only RoleMux itself asks for that."""
