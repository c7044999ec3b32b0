"""Which sandbox the configuration and this machine allow."""

import subprocess

from msgspec import Struct, structs

from rolemux.config.schema import Config
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory
from rolemux.sandbox.policy import Sandbox
from rolemux.sandbox.remedies import Unavailable
from rolemux.sandbox.self_test import tested_sandbox


class Choice(Struct, frozen=True, kw_only=True):
    """Where a model's code may run. With no sandbox, and the mode not "off", it runs nowhere."""

    sandbox: Sandbox | None
    """For a role's shell. None leaves roles with file tools only."""
    for_commands: Sandbox | None
    """For checks, generators, set-up and hooks. None says that they must not run."""
    confines_checks: bool
    """Whether checks may run only inside a sandbox, also if there is none."""
    unavailable: Unavailable | None = None
    advisories: tuple[Advisory, ...] = ()

    @property
    def confining(self) -> Sandbox | None:
        """For a command that a model chose and no person has read, such as a repro."""
        return self.sandbox if self.sandbox and self.sandbox.confines else None

    @property
    def remedy(self) -> str:
        """Why roles have no shell, and how they get one."""
        if self.unavailable:
            return f"There is no sandbox, because {self.unavailable.problem}. {self.unavailable.remedy}"
        return 'To give roles a shell, remove `mode = "no_shell"` from [sandbox].'

    def require_sandbox(self, what: str) -> None:
        """Raises NO_SANDBOX if there is nowhere to run `what`, which is a phrase such as "Set-up"."""
        if self.for_commands is None:
            raise RoleMuxError("NO_SANDBOX", f"{what} may run only in a sandbox. {self.remedy}")


def choose_sandbox(config: Config, *, afresh: bool = False) -> Choice:
    """Raises NO_SANDBOX when the mode is "required" and there is none."""
    config.require(*(key for key in config.untrusted if key.startswith("sandbox.")))
    values, settings = config.values, config.values.sandbox
    found = Sandbox(kind="off") if settings.mode == "off" else tested_sandbox(afresh=afresh)
    if isinstance(found, Unavailable):
        choice = Choice(sandbox=None, for_commands=None, confines_checks=settings.checks, unavailable=found)
        if settings.mode == "required":
            choice.require_sandbox('With sandbox.mode "required", a task')
        if settings.mode == "no_shell":
            return choice
        advisory = Advisory("NO_SANDBOX", f"Roles have file tools and no shell. {choice.remedy}")
        return structs.replace(choice, advisories=(advisory,))
    sandbox = structs.replace(
        found,
        network=settings.network,
        ports=settings.ports,
        hosts=settings.hosts,
        readable=settings.readable,
        writable=settings.writable,
        hidden=settings.hidden,
        variables=settings.variables,
        key_variables=tuple(each.api_key_env for each in values.providers.values() if each.api_key_env),
        seconds=values.check_timeout_seconds,
    )
    return Choice(
        sandbox=None if settings.mode == "no_shell" else sandbox,
        for_commands=sandbox,
        confines_checks=settings.checks and sandbox.confines,
    )


def install_sandbox(unavailable: Unavailable) -> bool:
    """Runs the remedy's command on the person's terminal. Returns whether a sandbox works afterwards."""
    subprocess.run(unavailable.command, shell=True, check=False)
    return not isinstance(tested_sandbox(afresh=True), Unavailable)
