"""A confined shell: turns any command into a line that runs it under the policy."""

import os
import re
import shlex
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Self

from msgspec import Struct, structs

from rolemux.config.files import PROJECT_FILE_NAME
from rolemux.errors import RoleMuxError
from rolemux.process.environment import worker_env
from rolemux.process.shell import ShellResult, run_shell, shell_for
from rolemux.process.worktree_env import for_checks, for_commands, for_set_up
from rolemux.process.worktree_mark import mark_of
from rolemux.sandbox import bubblewrap, seatbelt
from rolemux.sandbox.forbidden import Forbidden
from rolemux.sandbox.openings import Openings, Traffic, openings_for, saved_openings
from rolemux.sandbox.package_managers import advice_for
from rolemux.sandbox.policy import (
    READ,
    CommandKind,
    Policy,
    Sandbox,
    entries_of,
    make_private,
    private_folders,
    real,
    remove,
    short_name,
)
from rolemux.sandbox.rules import rules_now, survey_file, surveyed
from rolemux.sandbox.striking import struck
from rolemux.sandbox.toolchains import own_python
from rolemux.sandbox.vendor_rules import checkouts_of, forbidden_for
from rolemux.tasks.scope import WHOLE_REPOSITORY, Scope

LAUNCHER = "/bin/sh"
SCRIPT_ENDING = ".rolemux.sh"
_LISTENER = Path(__file__).with_name("listener.py")
_INSTALLING = re.compile(
    r"\b(npm (ci|i)|(p?npm|yarn|bun|pip3?|poetry|pdm|bundle|composer) install|uv sync)\b"
)


class Shell(Struct, frozen=True):
    policy: Policy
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
        generators: tuple[str, ...] = (),
        kind: CommandKind | None = None,
    ) -> Self:
        """`scratch` is a folder that nothing else uses meanwhile. A role's `kind` follows from its scope."""
        root = real(root)
        if kind is None:
            kind = "implementer" if scope else "reader"
        hidden = [each / os.path.expanduser(path) for each in checkouts_of(root) for path in sandbox.hidden]
        forbidden = forbidden_for(provider, root, scope) + Forbidden(tuple(map(os.path.realpath, hidden)))
        checkout = mark.checkout if (mark := mark_of(root)) else ""
        if not checkout:  # Or it could lift the settings. A task's edit of them waits for approval.
            forbidden += Forbidden(writes=(str(root / PROJECT_FILE_NAME),))
        if sandbox.overlays and not bubblewrap.can_overlay(root):
            sandbox = structs.replace(sandbox, overlays=False)
        folder = private_folders(root) / short_name(scratch)
        policy = Policy(sandbox, str(root), scope, str(scratch), forbidden, str(folder), kind, checkout)
        return cls(policy, generators if scope else ())

    @contextmanager
    def opened(self, traffic: Traffic | None = None) -> Iterator[None]:
        """Around all its commands, which share temporary files. The hosts they ask for go into `traffic`."""
        traffic = traffic or Traffic()
        with ExitStack() as stack:
            stack.enter_context(_opened(self.policy, traffic))
            if self.generators:
                stack.enter_context(_opened(self._generators_policy(), traffic))
            yield

    def openings(self) -> list[Openings]:
        """What `opened` would serve now."""
        policies = [self.policy, self._generators_policy()] if self.generators else [self.policy]
        return [openings_for(policy) for policy in policies]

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
        policy = self.policy
        seconds = policy.sandbox.seconds if timed else 0
        saved = policy.commands / os.urandom(6).hex()
        saved.write_text(command, encoding="utf-8", errors="replace")
        # No `exec`: bubblewrap dies with the thread that started it, and an agent's threads come and go.
        lines = ["unset BASH_ENV ZDOTDIR"]
        if command.strip() in map(str.strip, self.generators):
            generators = self._generators_policy()
            copy = Path(shutil.copy(saved, generators.commands))
            lines += [
                f"cd {shlex.quote(policy.root)} && {_script(generators, copy, seconds, ())}",
                "status=$?",
            ]
            # Later commands are to see what it has installed.
            lines.append(shlex.join(["rm", "-f", str(survey_file(policy)), str(survey_file(generators))]))
        else:
            lines += [_script(policy, saved, seconds, shown), "status=$?", *self._advising(command)]
        if seconds:
            said = f"A time limit ended this command. RoleMux's own is {seconds} s."
            lines.append(f'[ $status != 124 ] || echo "{said}" >&2')
        script = saved.with_suffix(SCRIPT_ENDING)
        script.write_bytes(os.fsencode("\n".join([*lines, "exit $status\n"])))
        return shlex.join([LAUNCHER, str(script)])

    def _advising(self, command: str) -> list[str]:
        """The line that tells an implementer the way to a registry, after a command that needed one."""
        policy = self.policy
        is_offline = policy.sandbox.confines and not policy.sandbox.network
        advice = advice_for(command, self.generators)
        if not (advice and is_offline and policy.kind == "implementer" and policy.checkout):
            return []
        saying = f"printf '%s\\n' {shlex.quote(advice)} >&2"
        hides_a_failure = re.search("[|;]", command) and "<<" not in command
        return [saying if hides_a_failure else f"[ $status = 0 ] || {saying}"]

    def command_in(self, line: str) -> str | None:
        """The command behind a line of `line_for`; None for any other line."""
        with suppress(OSError, ValueError):
            launcher, script = shlex.split(line)
            if launcher == LAUNCHER and Path(script).parent == self.policy.commands:
                return Path(script.removesuffix(SCRIPT_ENDING)).read_text(encoding="utf-8")
        return None

    def _generators_policy(self) -> Policy:
        policy = self.policy
        scope = Scope(WHOLE_REPOSITORY) if policy.checkout else policy.scope
        return structs.replace(policy, kind="generator", scope=scope, folder=f"{policy.folder}g")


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
    """Runs one command in `root`. One that may write can change the `scope`, or else all of `root`."""
    scope = None if kind in ("reader", "rehearsal") else scope or Scope(WHOLE_REPOSITORY)
    policy = Shell.of(sandbox, root, scope, scratch, kind=kind).policy
    if kind == "check" and policy.checkout and _INSTALLING.search(command):
        policy = structs.replace(policy, installs=True)
    shell, traffic = Shell(policy), Traffic()
    with shell.opened(traffic):
        line = shell.line_for(command)
        found = surveyed(policy) if sandbox.confines else None
        done = run_shell(line, cwd=root, timeout=timeout, stop=stop, scratch=scratch)
    output = struck(done.output, found.secret_files, found.variables) if found else done.output
    return ConfinedResult(done.exit_code, output, done.timed_out, (*traffic.refused,), (*traffic.reached,))


@contextmanager
def _opened(policy: Policy, traffic: Traffic) -> Iterator[None]:
    folder = Path(policy.folder)
    make_private(folder.parent)
    remove(folder)  # A turn that was killed has left it.
    with ExitStack() as stack:
        stack.callback(remove, folder)
        for each in (policy.temporary, policy.programs, policy.wrappers):
            each.mkdir(parents=True, exist_ok=True)
        if (openings := openings_for(policy)).listened:
            from rolemux.sandbox.gateway import serving

            shutil.copyfile(_LISTENER, policy.commands / _LISTENER.name)
            stack.enter_context(serving(policy, openings, traffic))
        yield


def _script(policy: Policy, saved: Path, seconds: int, shown: Sequence[Path]) -> str:
    """The shell's words that run the command in the file `saved`."""
    bash = _program("bash") or LAUNCHER
    if policy.kind not in ("reader", "implementer"):  # Models write for bash, and projects for `sh`.
        bash = shell_for(saved.read_text(encoding="utf-8"))
    limit = ["timeout", "-k", "2", str(seconds)] if seconds and _program("timeout") else []
    # From a file, since an argument's length is limited.
    reading = f'eval "$({"cat " if bash == LAUNCHER else "<"}{shlex.quote(str(saved))})"'
    running = [bash, "-c", reading, os.path.basename(bash)]
    if not policy.sandbox.confines:
        env = worker_env()
        env["PATH"] = f"{env.get('PATH', os.defpath)}{os.pathsep}{policy.programs}"
        words = [*limit, *_turning_to_the_tree(policy, env), *running]
        return f'PATH="$PATH":{shlex.quote(str(policy.programs))} {shlex.join(words)}'
    found, openings = surveyed(policy), saved_openings(policy)
    rules = rules_now(policy, found) | dict.fromkeys(map(real, shown), READ)
    if policy.sandbox.kind == "seatbelt":
        prefix = seatbelt.prefix(policy, rules, openings, found.busy_ports)
    else:
        prefix = bubblewrap.prefix(policy, rules, overlaid=found.overlaid)
        if openings.listened:
            listener = [str(own_python()), "-I", "-S", str(policy.commands / _LISTENER.name)]
            prefix += [*listener, str(policy.gateway), ",".join(map(str, openings.listened))]
    words = [*prefix, *limit, *_turning_to_the_tree(policy, found.variables), *running]
    # The keys go before the sandbox starts, since a command can read the variables of its first process.
    variables = [f"{name}={value}" for name, value in found.variables.items()]
    # The locale is that of `env` alone, which so need not load one.
    return "LC_ALL=C " + shlex.join(["/usr/bin/env", "-i", *variables, *words])


def _turning_to_the_tree(policy: Policy, env: Mapping[str, str]) -> list[str]:
    """The words that give the command the tree's own programs. Those of the sandbox must never get them."""
    root = Path(policy.root)
    if policy.kind in ("setup", "trusted_setup") and policy.checkout:
        (lent := policy.commands / "lent").mkdir(exist_ok=True)
        turned = for_set_up(env, root, lent)
    elif policy.kind in ("check", "reader"):  # Somebody else's checks run as a reader.
        turned = for_checks(env, root)
    else:
        turned = for_commands(env, root)
    if entries_of(policy.wrappers):
        turned["PATH"] = f"{policy.wrappers}{os.pathsep}{turned['PATH']}"
    words = [word for name in env if name not in turned for word in ("-u", name)]
    words += [f"{name}={value}" for name, value in turned.items() if env.get(name) != value]
    return ["/usr/bin/env", *words] if words else []


def _program(name: str) -> str | None:
    return _found_on(name, os.environ.get("PATH"))


@cache
def _found_on(name: str, path: str | None) -> str | None:
    return shutil.which(name, path=path)
