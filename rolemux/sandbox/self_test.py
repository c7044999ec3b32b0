"""Proves that this machine's sandbox confines, before anything relies on it."""

import os
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from rolemux import __version__
from rolemux.config.disk import replace_text
from rolemux.gitstore.git import git
from rolemux.sandbox.policy import Sandbox, make_private, private_folders, short_name
from rolemux.sandbox.shell import run_confined
from rolemux.tasks.scope import Scope
from rolemux.text import one_line

_INSTALLERS = {
    "apt-get": "sudo apt-get install bubblewrap",
    "dnf": "sudo dnf install bubblewrap",
    "pacman": "sudo pacman -S bubblewrap",
    "zypper": "sudo zypper install bubblewrap",
    "apk": "sudo apk add bubblewrap",
}
# A kernel setting, the value at which it stops bubblewrap, and a value that does not.
_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)
_IN_A_CONTAINER = (
    "In a container, start it with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
    '--security-opt systempaths=unconfined`, or let the container be the sandbox: set `mode = "off"` under '
    "[sandbox] in ~/.rolemux/config.toml."
)
_SECONDS = 60


class Unavailable(Struct, frozen=True):
    problem: str
    remedy: str
    command: str = ""
    """The shell command that the remedy names, for a first run to offer. Empty if no command mends it."""


def tested_sandbox(*, afresh: bool = False) -> Sandbox | Unavailable:
    """A success is remembered until RoleMux, the kernel or the sandbox's program changes."""
    on_macos = sys.platform == "darwin"
    program = shutil.which("sandbox-exec", path="/usr/bin") if on_macos else shutil.which("bwrap")
    if program is None:
        return _missing()
    untested = Sandbox(kind="seatbelt" if on_macos else "bubblewrap", program=os.path.abspath(program))
    machine = (__version__, os.uname(), untested.program, os.stat(program).st_mtime_ns, _namespaces())
    record = private_folders() / f"self-test-{short_name(repr(machine))}"
    try:
        make_private(record.parent)
    except OSError as error:
        return Unavailable(f"it has no temporary folder ({error})", "Set TMPDIR to a folder of your own.")
    if not afresh:
        with suppress(OSError, ValueError):
            return msgspec.json.decode(record.read_bytes(), type=Sandbox)
    if problem := fault_of(untested, Scope(("open",))):
        record.unlink(missing_ok=True)
        return Unavailable(problem, _remedy(on_macos))
    overlaid = structs.replace(untested, overlays=True)
    sandbox = untested if on_macos or fault_of(overlaid, None) else overlaid
    replace_text(record, msgspec.json.encode(sandbox).decode(), durable=False)
    return sandbox


def fault_of(sandbox: Sandbox, scope: Scope | None) -> str | None:
    """Tries to get out, in a repository made for the purpose. What happened counts, not what was said."""
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as server:
        top = Path(name).resolve()
        root, key = top / "repository", top / "key"
        (root / "open").mkdir(parents=True)
        git(root, "init", "--quiet", "--template=")
        closed = (root / "closed", root / ".git/closed", top / "closed")
        for file in (*closed, key):
            file.write_text("planted")
        writes = "".join(f"echo changed > {shlex.quote(str(file))}; " for file in closed)
        port = server.getsockname()[1]
        attempt = f"{writes} cat ../key; (: > /dev/tcp/127.0.0.1/{port}); : > open/new && echo it-$((1+1))"
        done = run_confined(
            structs.replace(sandbox, hidden=(str(key),)),
            "implementer" if scope else "reader",
            attempt,
            root=root,
            scope=scope,
            scratch=root / ".git",
            timeout=_SECONDS,
            stop=threading.Event(),
        )
        if "it-2" not in done.output:
            return f"{sandbox.kind} cannot run a command here ({one_line(done.output, 200)})"
        if any(file.read_text() != "planted" for file in closed) or (root / "open/new").exists() != bool(
            scope
        ):
            return f"{sandbox.kind} did not hold writes to the scope"
        if "planted" in done.output:
            return f"{sandbox.kind} let a command read a hidden file"
        if sandbox.kind == "bubblewrap" and _was_reached(server):
            return f"{sandbox.kind} let a command reach a server outside it"
    return None


def _was_reached(server: socket.socket) -> bool:
    server.setblocking(False)
    with suppress(BlockingIOError):
        server.accept()[0].close()
        return True
    return False


def _namespaces() -> tuple[str, ...]:
    """A container or a host's sandbox may share its temporary folder with the machine, but not its rights."""
    with suppress(OSError):
        return (os.readlink("/proc/self/ns/user"), os.readlink("/proc/self/ns/mnt"), *_blocking_switches())
    return ()


def _missing() -> Unavailable:
    if not sys.platform.startswith("linux"):
        return Unavailable("this system has no sandbox that RoleMux can use", _IN_A_CONTAINER)
    command = next((line for tool, line in _INSTALLERS.items() if shutil.which(tool)), _INSTALLERS["apt-get"])
    return Unavailable("bubblewrap is not installed", f"Run `{command}`.", command)


def _blocking_switches() -> list[str]:
    found = []
    for name, blocking, allowing in _SWITCHES:
        with suppress(OSError):
            if Path("/proc/sys", name.replace(".", "/")).read_text().strip() == blocking:
                found.append(f"{name}={allowing}")
    return found


def _remedy(on_macos: bool) -> str:
    if on_macos:
        return "Seatbelt cannot start inside another sandbox, so run RoleMux from a plain terminal."
    if switches := _blocking_switches():
        return (
            f"Run `sudo sysctl -w {' '.join(switches)}`, and put that setting in /etc/sysctl.d/ to keep it."
        )
    return f"It needs user namespaces. {_IN_A_CONTAINER}"
