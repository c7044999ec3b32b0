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
    hosts: tuple[str, ...] = ()
    """For checks, generators and set-up to reach. RoleMux names them, and never a role."""
    ports: tuple[int, ...] = ()
    """Of this machine, for the implementer and the project's commands to reach."""
    readable: tuple[str, ...] = ()
    """For commands to read. A relative path is an ignored one in the person's checkout."""
    run_now: tuple[str, ...] = ()
    """Installs for RoleMux to run once, with a generator's rights, before the implementer's next turn."""

    @property
    def access(self) -> list[str]:
        """In words, what it asks the sandbox to open. That is granted for the whole repository."""
        return [*self.hosts, *(f"port {port}" for port in self.ports), *self.readable]
