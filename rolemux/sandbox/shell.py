"""A role's shell: turns any command into a line that runs it under the policy."""

import os
import shlex
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Self

from msgspec import Struct, structs

from rolemux.config.files import PROJECT_FILE_NAME
from rolemux.errors import RoleMuxError
from rolemux.process.environment import worker_env
from rolemux.process.shell import ShellResult, run_shell, shell_for
from rolemux.process.worktree_env import for_commands
from rolemux.process.worktree_mark import mark_of
from rolemux.sandbox import bubblewrap, seatbelt
from rolemux.sandbox.forbidden import Forbidden
from rolemux.sandbox.keys import without_keys
from rolemux.sandbox.policy import (
    READ,
    CommandKind,
    Policy,
    Sandbox,
    make_private,
    private_folders,
    real,
    short_name,
)
from rolemux.sandbox.rules import rules_now, surveyed
from rolemux.sandbox.vendor_rules import checkouts_of, forbidden_for
from rolemux.tasks.scope import WHOLE_REPOSITORY, Scope

LAUNCHER = "/bin/sh"
SCRIPT_ENDING = ".rolemux.sh"


class Shell(Struct, frozen=True):
    policy: Policy
    own_commands: tuple[str, ...] = ()
    """The task's checks and generators, which run as they do before a review."""
    generators: tuple[str, ...] = ()
    """The commands that get a generator's rights when they are typed exactly."""

    @classmethod
    def of(
        cls,
        sandbox: Sandbox,
        root: Path,
        scope: Scope | None,
        scratch: Path,
        *,
        provider: str = "",
        own_commands: tuple[str, ...] = (),
        generators: tuple[str, ...] = (),
        kind: CommandKind | None = None,
    ) -> Self:
        """`scratch` is a folder that nothing else uses meanwhile. A role's `kind` follows from its scope."""
        if kind is None:
            kind = "implementer" if scope else "reader"
        hidden = [each / os.path.expanduser(path) for each in checkouts_of(root) for path in sandbox.hidden]
        forbidden = forbidden_for(provider, root, scope) + Forbidden(tuple(map(os.path.realpath, hidden)))
        if sandbox.checks or sandbox.hidden:  # Or a role could lift these for its next turn.
            forbidden += Forbidden(writes=(str(root / PROJECT_FILE_NAME),))
        if sandbox.overlays and not bubblewrap.can_overlay(root):
            sandbox = structs.replace(sandbox, overlays=False)
        folder = private_folders(root) / short_name(scratch)
        policy = Policy(sandbox, str(root), scope, str(scratch), forbidden, str(folder), kind)
        return cls(policy, own_commands, generators)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Around all its commands, which share temporary files."""
        folder = Path(self.policy.folder)
        make_private(folder.parent)
        _remove(folder)  # A turn that was killed has left it.
        for each in (self.policy.temporary, self.policy.commands, self.policy.programs):
            each.mkdir(parents=True, exist_ok=True)
        try:
            yield
        finally:
            _remove(folder)

    def lend(self, name: str, program: str) -> None:
        """Offers `program` under `name`, unless the user has one of that name."""
        with suppress(FileExistsError):
            (self.policy.programs / name).symlink_to(real(program))

    def look_ahead(self) -> None:
        """Spares the first command the survey. If that fails, the command meets the same error."""
        if self.policy.sandbox.confines:
            with suppress(OSError, RoleMuxError):
                surveyed(self.policy)

    def line_for(self, command: str, *, timed: bool = True, shown: Sequence[Path] = ()) -> str:
        """To be run once, by any shell, where `command` is to run.

        Unless `timed`, the caller limits it. It may read the `shown` folders, even inside a hidden one.
        """
        seconds = self.policy.sandbox.seconds if timed else 0
        saved = self.policy.commands / os.urandom(6).hex()
        saved.write_text(command, encoding="utf-8", errors="replace")
        script = saved.with_suffix(SCRIPT_ENDING)
        # No `exec`: bubblewrap dies with the thread that started it, and an agent's threads come and go.
        lines = ("unset BASH_ENV ZDOTDIR", self._script(command, saved, seconds, shown), _ending(seconds))
        script.write_bytes(os.fsencode("\n".join(lines)))
        return shlex.join([LAUNCHER, str(script)])

    def command_in(self, line: str) -> str | None:
        """The command behind a line of `line_for`; None for any other line."""
        with suppress(OSError, ValueError):
            launcher, script = shlex.split(line)
            if launcher == LAUNCHER and Path(script).parent == self.policy.commands:
                return Path(script.removesuffix(SCRIPT_ENDING)).read_text(encoding="utf-8")
        return None

    def _turned_to_the_worktree(self) -> dict[str, str]:
        policy = self.policy
        if mark_of(Path(policy.root)) is None:
            return {}
        env = without_keys(worker_env(), policy)
        env["PATH"] = f"{env.get('PATH', os.defpath)}{os.pathsep}{policy.programs}"
        turned = for_commands(env, Path(policy.root))
        return {name: value for name, value in turned.items() if env.get(name) != value}

    def _script(self, command: str, saved: Path, seconds: int, shown: Sequence[Path]) -> str:
        policy, sandbox = self.policy, self.policy.sandbox
        bash = _program("bash") or LAUNCHER
        limit = ["timeout", "-k", "2", str(seconds)] if seconds and _program("timeout") else []
        # From a file, since an argument's length is limited.
        reading = f'eval "$({"cat " if bash == LAUNCHER else "<"}{shlex.quote(str(saved))})"'
        words = [*limit, bash, "-c", reading, os.path.basename(bash)]
        # Only for the command itself, or a worktree's programs could stand in for those of the sandbox.
        if turned := [f"{name}={value}" for name, value in self._turned_to_the_worktree().items()]:
            words[len(limit) : len(limit)] = ["/usr/bin/env", *turned]
        if not sandbox.checks and command.strip() in map(str.strip, self.own_commands):
            as_a_check = [*limit, shell_for(command), "-c", command]
            return f"cd {shlex.quote(policy.root)} && {shlex.join(as_a_check)} </dev/null"
        if not sandbox.confines:
            return f'PATH="$PATH":{shlex.quote(str(policy.programs))} {shlex.join(words)}'
        found = surveyed(policy)
        rules = rules_now(policy, found) | dict.fromkeys(map(real, shown), READ)
        if sandbox.kind == "bubblewrap":
            prefix = bubblewrap.prefix(policy, rules, overlaid=found.overlaid)
        else:
            prefix = seatbelt.prefix(policy, rules)
        # The keys go before the sandbox starts, since a command can read the variables of its first process.
        variables = [f"{name}={value}" for name, value in found.variables.items()]
        # The locale is that of `env` alone, which so need not load one.
        return "LC_ALL=C " + shlex.join(["/usr/bin/env", "-i", *variables, *prefix, *words])


class ConfinedResult(ShellResult, frozen=True):
    refused_hosts: tuple[str, ...] = ()
    """The hosts that the command asked for in vain, each as `Sandbox.hosts` would name it."""
    reached_hosts: tuple[str, ...] = ()


def run_confined(
    sandbox: Sandbox,
    kind: CommandKind,
    command: str,
    *,
    root: Path,
    scratch: Path,
    timeout: float,
    stop: threading.Event,
    scope: Scope | None = None,
) -> ConfinedResult:
    """Runs one command in `root`. All but a reader may change the `scope`, or else all of `root`."""
    scope = None if kind == "reader" else scope or Scope(WHOLE_REPOSITORY)
    shell = Shell.of(sandbox, root, scope, scratch, kind=kind)
    with shell.opened():
        done = run_shell(shell.line_for(command), cwd=root, timeout=timeout, stop=stop, scratch=scratch)
    return ConfinedResult(done.exit_code, done.output, done.timed_out)


def _ending(seconds: int) -> str:
    if not seconds:
        return "exit $?\n"
    said = f"A time limit ended this command. RoleMux's own is {seconds} s."
    return f'status=$?; [ $status != 124 ] || echo "{said}" >&2; exit $status\n'


def _program(name: str) -> str | None:
    return _found_on(name, os.environ.get("PATH"))


@cache
def _found_on(name: str, path: str | None) -> str | None:
    return shutil.which(name, path=path)


def _remove(top: Path) -> None:
    """Overlays and Go leave folders that not even their owner may enter or change."""
    for folder, names, _ in os.walk(top):
        for path in (Path(folder, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(top, ignore_errors=True)
