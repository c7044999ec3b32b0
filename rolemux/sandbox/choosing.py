"""Which sandbox the configuration and this machine allow."""

from pathlib import Path
from typing import Self

from msgspec import Struct, structs

from rolemux.config.schema import Config
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory
from rolemux.sandbox.policy import Sandbox
from rolemux.sandbox.self_test import Unavailable, tested_sandbox
from rolemux.sandbox.vendor_rules import unreadable_settings


class Choice(Struct, frozen=True):
    sandbox: Sandbox | None
    """None holds roles to the listed commands."""
    advisories: tuple[Advisory, ...] = ()

    @property
    def confining(self) -> Sandbox | None:
        """For what may run only inside a working sandbox."""
        return self.sandbox if self.sandbox and self.sandbox.confines else None

    @property
    def confines_checks(self) -> bool:
        return self.confining is not None and self.confining.checks

    def warning_of(self, root: Path) -> Self:
        """Also of the deny rules that cannot be kept in the checkout `root`."""
        return structs.replace(self, advisories=(*self.advisories, *unreadable_settings(root)))


def choose_sandbox(config: Config, *, afresh: bool = False) -> Choice:
    """Raises NO_SANDBOX when the configuration depends on one and there is none."""
    config.require(*(key for key in config.untrusted if key.startswith("sandbox.")))
    values, settings = config.values, config.values.sandbox
    if settings.mode in ("no_shell", "off") and settings.checks:
        problem = f'sandbox.checks asks for confined checks, but sandbox.mode is "{settings.mode}".'
        raise RoleMuxError("NO_SANDBOX", f'{problem} Set the mode to "auto", or checks to false.')
    if settings.mode == "no_shell":
        return Choice(None)
    found = Sandbox(kind="off") if settings.mode == "off" else tested_sandbox(afresh=afresh)
    if isinstance(found, Unavailable):
        if settings.mode == "required" or settings.checks:
            key = "sandbox.checks" if settings.checks else "sandbox.mode"
            raise RoleMuxError("NO_SANDBOX", f"{key} requires a sandbox, but {found.problem}. {found.remedy}")
        message = f"Roles can run only the task's own commands, because {found.problem}. {found.remedy}"
        return Choice(None, (Advisory("NO_SANDBOX", message),))
    return Choice(
        structs.replace(
            found,
            network=settings.network,
            writable=settings.writable,
            hidden=settings.hidden,
            checks=settings.checks,
            key_variables=tuple(each.api_key_env for each in values.providers.values() if each.api_key_env),
            seconds=values.check_timeout_seconds,
        )
    )
