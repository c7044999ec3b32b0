"""What the protocol leaves to each agent. This class holds the answers for one that RoleMux does not know."""

import shlex
from pathlib import Path

from msgspec import Struct

from rolemux.process.environment import agent_env, worker_env
from rolemux.providers.acp.session import AgentError
from rolemux.providers.agent_cli import AgentCli, Billing
from rolemux.providers.agent_process import Json
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn, UsageReport
from rolemux.providers.vendor import Vendor
from rolemux.tasks.usage import Tokens

SHELL_SERVER = "rolemux_sandbox"
NO_TOOLS = Permissions("/", "")
"""For an agent that is only asked about its models and login."""


class Launch(Struct, frozen=True):
    command: list[str]
    env: dict[str, str]
    cwd: Path | None = None


class Account(Struct, frozen=True):
    """What a prompt used, as far as the agent tells."""

    usage: UsageReport | None = None
    http_status: int | None = None
    """Of the model call that ended the prompt with an error."""
    summaries: int | None = None
    """How often the session has been summarised, by the agent's own record of it."""


class Dialect:
    vendor: Vendor | None = None
    """None for an agent that only the configuration names."""
    start_attempts = 1
    """How often to start it while it exits before its first answer."""
    guards_its_shell = False
    """Whether its commands pass through `shell_guard`, even when it does not ask."""
    marks_model_turns = False
    """Whether it sends one `usage_update` for each model call."""

    def __init__(self, cli: AgentCli) -> None:
        self.cli = cli

    def objection(self, root: Path) -> str | None:
        """Why it must not start in this repository, and the way out."""
        return None

    def bypass(self) -> str | None:
        """How it could run something outside the sandbox without asking, and how to prevent that."""
        name = self.cli.name
        if self.guards_its_shell or self.cli.settings.asks_first:
            return None
        return (
            f"RoleMux cannot make {name} ask before it acts, so its commands could run outside the "
            "sandbox. Set it up to ask before every read, edit and command, turn its hooks off, and then add "
            f"`asks_first = true` to [providers.{name}]."
        )

    def launch(self, turn: Turn | None, permissions: Permissions) -> Launch:
        return Launch(list(self.cli.command), agent_env())

    def lacks_a_shell(self, permissions: Permissions) -> bool:
        """Its own could not be confined, so it is given RoleMux's."""
        return permissions.confinement is not None and not self.guards_its_shell

    def servers(self, permissions: Permissions) -> list[Json]:
        if not self.lacks_a_shell(permissions):
            return []
        command = permissions.hook_command("rolemux.providers.shell_tool", Path(permissions.scratch))
        env = [{"name": name, "value": value} for name, value in worker_env().items()]
        return [{"name": SHELL_SERVER, "command": "/bin/sh", "args": ["-c", command], "env": env}]

    def billing(self) -> Billing:
        return "unknown"

    def command_of(self, call: Json) -> str:
        """Of an `execute` call. Its title is no evidence: the model may have written that."""
        command = call["rawInput"].get("command", "")
        if isinstance(command, list):
            in_shell = (
                len(command) == 3 and command[0] in ("sh", "bash", "zsh") and command[1] in ("-c", "-lc")
            )
            command = command[2] if in_shell else shlex.join(command)
        return str(command)

    def status_of(self, error: AgentError) -> int | None:
        """Some agents give the model's HTTP status as an error's code."""
        return error.code

    def models_used(self, result: Json) -> list[str]:
        """Empty when the agent does not say."""
        return []

    def is_a_choice(self, model: str) -> bool:
        """Whether this name leaves the agent free to choose a model."""
        return False

    def account(self, turn: Turn, session: str, result: Json) -> Account:
        """`result` is the prompt's, or {} after an error."""
        usage = result.get("usage")
        return Account(UsageReport(tokens_of(usage)) if usage else None)


def tokens_of(usage: Json) -> Tokens:
    """Agents differ on whether input holds the cache and output the thoughts. Their total tells."""
    given, made, read, written, thought, total = (
        int(usage.get(f"{name}Tokens") or 0)
        for name in ("input", "output", "cachedRead", "cachedWrite", "thought", "total")
    )
    if total - given - made in (read + written, read + written + thought):
        given += read + written
    return Tokens(given, read, written, max(made, total - given), thought)
