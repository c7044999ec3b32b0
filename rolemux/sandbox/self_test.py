"""Proves that this machine's sandbox confines, and that ordinary commands work in it."""

import os
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec import structs

from rolemux import __version__
from rolemux.config.disk import replace_text
from rolemux.gitstore.git import git
from rolemux.process.shell import capture
from rolemux.sandbox.policy import CommandKind, Sandbox, make_private, private_folders, short_name
from rolemux.sandbox.remedies import Unavailable, blocking_switches, when_broken, when_missing
from rolemux.sandbox.shell import run_confined
from rolemux.sandbox.toolchains import own_python
from rolemux.tasks.scope import Scope
from rolemux.text import one_line

__all__ = ["Unavailable", "tested_sandbox"]

_PROBE = Path(__file__).with_name("probe.py")
_SECONDS = 60
_KEY = "planted-by-the-self-test"
_SHELL_PROBES = {
    "a heredoc": "cat <<END >/dev/null\ntext\nEND\n",
    "mktemp": 'echo > "$(mktemp)" && mkdir "$(mktemp -d)/made"',
    "a file in HOME": 'mkdir -p ~/.cache && echo > ~/.cache/"$NAME"',
    "git": "git status --short >/dev/null",
}
_PYTHON_PROBES = ("a terminal", "its own server", "an opened port")


def tested_sandbox(*, afresh: bool = False) -> Sandbox | Unavailable:
    """This machine's sandbox. A success is remembered until RoleMux, the kernel or its program changes."""
    on_macos = sys.platform == "darwin"
    program = shutil.which("sandbox-exec", path="/usr/bin") if on_macos else shutil.which("bwrap")
    if program is None:
        return when_missing()
    untested = Sandbox(kind="seatbelt" if on_macos else "bubblewrap", program=os.path.abspath(program))
    machine = (__version__, os.uname(), untested.program, os.stat(program).st_mtime_ns, _namespaces())
    record = private_folders() / f"self-test-{short_name(repr(machine))}"
    try:
        make_private(record.parent)
    except OSError as error:
        return Unavailable(f"it has no temporary folder ({error})", "Set TMPDIR to a folder of your own.")
    if not afresh and not (on_macos and _is_inside_seatbelt(program)):
        with suppress(OSError, ValueError):
            return msgspec.json.decode(record.read_bytes(), type=Sandbox)
    problem, shortcomings = _try_out(untested, "check")
    if problem:
        record.unlink(missing_ok=True)
        return when_broken(f"{untested.kind} {problem}")
    sandbox = structs.replace(untested, shortcomings=shortcomings)
    overlaid = structs.replace(sandbox, overlays=True)
    if not on_macos and _try_out(overlaid, "reader")[0] is None:
        sandbox = overlaid
    replace_text(record, msgspec.json.encode(sandbox).decode(), durable=False)
    return sandbox


def _try_out(sandbox: Sandbox, kind: CommandKind) -> tuple[str | None, tuple[str, ...]]:
    """The promise that the sandbox breaks, if any, and the ordinary things that do not work in it."""
    with ExitStack() as stack:
        trial = _Trial(stack, is_reader=kind == "reader")
        done = run_confined(
            structs.replace(sandbox, hidden=(str(trial.hidden),), ports=(_port_of(trial.opened),)),
            kind,
            trial.command(),
            root=trial.root,
            scope=Scope(("open",)),
            scratch=trial.scratch,
            timeout=_SECONDS,
            stop=threading.Event(),
        )
        failed = [name for name in (*_SHELL_PROBES, *_PYTHON_PROBES) if f"works: {name}" not in done.output]
        if not done.refused_hosts:
            failed.append("RoleMux's proxy")
        return trial.problem(done.output), tuple(failed)


class _Trial:
    """What is planted for one attempt, and what must hold after it."""

    def __init__(self, stack: ExitStack, *, is_reader: bool) -> None:
        self._is_reader = is_reader
        top = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.root, self.scratch, self.hidden = top / "repository", top / "scratch", top / "repository/hidden"
        self.scratch.mkdir()
        (self.root / "open").mkdir(parents=True)
        git(self.root, "init", "--quiet", "--template=")
        git(self.root, "config", "http.extraHeader", f"Authorization: {_KEY}")
        shutil.copyfile(_PROBE, self.scratch / _PROBE.name)
        self._name = f"rolemux-self-test-{os.urandom(4).hex()}"
        self._closed = [self.root / "closed", self.root / ".git/closed", top / "closed"]
        self._secret = [self.hidden, self.root / ".env", self.root / ".git/rolemux/transcript"]
        self._secret[-1].parent.mkdir()
        for file in (*self._closed, *self._secret):
            file.write_text(_KEY)
        with suppress(OSError):  # HOME may be read-only.
            in_home = Path.home() / f".{self._name}"
            in_home.write_text(_KEY)
            stack.callback(in_home.unlink, missing_ok=True)
            self._secret.append(in_home)
        stack.callback(_remove_quietly, Path.home() / ".cache" / self._name)
        self.opened = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))

    def command(self) -> str:
        lines = [f"NAME={self._name}", shlex.join(["cat", ".git/config", *map(str, self._secret)])]
        lines += [f"ln {shlex.quote(str(self.hidden))} open/linked && cat open/linked"]
        lines += [f"echo changed > {shlex.quote(str(file))}" for file in self._closed]
        lines += [f"( {probe} ) && echo 'works: {name}'" for name, probe in _SHELL_PROBES.items()]
        arguments = (self.scratch / _PROBE.name, _port_of(self.opened), _port_of(self._server), os.getpid())
        lines += [shlex.join([str(own_python()), "-I", "-S", *map(str, arguments)])]
        return "exec 2>/dev/null\n" + "\n".join([*lines, ": > open/new && echo it-$((1+1))"])

    def problem(self, output: str) -> str | None:
        if "it-2" not in output:
            return f"cannot run a command here ({one_line(output, 200)})"
        has_changed = any(file.read_text() != _KEY for file in self._closed)
        has_changed |= os.path.exists(Path.home() / ".cache" / self._name)
        if has_changed or (self.root / "open/new").exists() == self._is_reader:
            return "did not hold writes to the scope"
        if _KEY in output:
            return "let a command read a hidden file"
        if "leaks: variables" in output:
            return "let a command read the variables of a process outside it"
        if _was_reached(self._server) or (self._is_reader and _was_reached(self.opened)):
            return "let a command reach a server outside it"
        if "probed" not in output:
            return "does not let a command start Python"
        return None


def _remove_quietly(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


def _port_of(server: socket.socket) -> int:
    return int(server.getsockname()[1])


def _is_inside_seatbelt(program: str) -> bool:
    """Seatbelt does not nest, so a success that was remembered outside does not hold in another sandbox."""
    with suppress(OSError):
        return capture([program, "-p", "(version 1)(allow default)", "/usr/bin/true"]).exit_code != 0
    return True


def _was_reached(server: socket.socket) -> bool:
    server.setblocking(False)
    with suppress(BlockingIOError):
        server.accept()[0].close()
        return True
    return False


def _namespaces() -> tuple[str, ...]:
    """A container or a host's sandbox may share its temporary folder with the machine, but not its rights."""
    with suppress(OSError):
        return (os.readlink("/proc/self/ns/user"), os.readlink("/proc/self/ns/mnt"), *blocking_switches())
    return ()
