"""Says how this very machine can get a sandbox."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

_INSTALLERS = {
    "apt-get": ("apt-get update", "apt-get install -y bubblewrap"),
    "dnf": ("dnf install -y bubblewrap",),
    "pacman": ("pacman -S --needed bubblewrap",),
    "zypper": ("zypper install -y bubblewrap",),
    "apk": ("apk add bubblewrap",),
}
_APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"
# A kernel setting, the value at which it stops bubblewrap, and a value that does not.
_SWITCHES = (
    (_APPARMOR, "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)
_PROFILE = "/etc/apparmor.d/bwrap-userns-restrict"
# This lifts Ubuntu's restriction for bubblewrap alone, where the kernel setting would for every program.
_LOADING_THE_PROFILE = (
    "apt-get install -y apparmor-profiles",
    f"install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict {_PROFILE}",
    f"apparmor_parser -r {_PROFILE}",
)
_MODE_OFF = 'let the container be the sandbox: set `mode = "off"` under [sandbox] in ~/.rolemux/config.toml.'
_IN_A_CONTAINER = (
    "In a container, start it with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
    f"--security-opt systempaths=unconfined`, or {_MODE_OFF}"
)
_SIGNS_OF_A_CONTAINER = ("/.dockerenv", "/run/.containerenv")


class Unavailable(Struct, frozen=True):
    problem: str
    remedy: str
    command: str = ""
    """The shell command that the remedy names, for a first run to offer. Empty if no command mends it."""


def when_missing() -> Unavailable:
    """For a machine without the sandbox's program."""
    if not sys.platform.startswith("linux"):
        problem = "this system has no sandbox that RoleMux can use"
        return Unavailable(problem, f"Run RoleMux in a container, and {_MODE_OFF}")
    problem = "bubblewrap is not installed"
    steps = next((steps for tool, steps in _INSTALLERS.items() if shutil.which(tool)), None)
    if steps is None:
        return Unavailable(problem, "Install the package bubblewrap, so that `bwrap` is on the PATH.")
    command = _as_root(*steps, *(_LOADING_THE_PROFILE if _lacks_the_profile() else ()))
    further = f" {_IN_A_CONTAINER}" if _is_a_container() else ""
    return Unavailable(problem, f"Run `{command}`.{further}", command)


def when_broken(problem: str) -> Unavailable:
    """For a machine on which the self-test has failed with `problem`."""
    if "cannot run a command" not in problem:
        return Unavailable(problem, "RoleMux does not rely on it. Please report this, with `rolemux doctor`.")
    if sys.platform == "darwin":
        return Unavailable(problem, "Seatbelt cannot start inside another sandbox, so use a plain terminal.")
    if os.uname().release.endswith("-Microsoft"):
        return Unavailable(problem, "WSL 1 has no namespaces. In Windows, run `wsl --set-version NAME 2`.")
    if not _is_a_container():
        if _lacks_the_profile():
            command = _as_root(*_LOADING_THE_PROFILE)
            return Unavailable(problem, f"AppArmor needs a profile for bubblewrap. Run `{command}`.", command)
        if switches := blocking_switches():
            command = _as_root(f"sysctl -w {' '.join(switches)}")
            remedy = f"Run `{command}`, and put that setting in /etc/sysctl.d/ to keep it."
            return Unavailable(problem, remedy, command)
    return Unavailable(problem, f"It needs user namespaces. {_IN_A_CONTAINER}")


def blocking_switches() -> list[str]:
    """Each kernel setting that stands in bubblewrap's way, as `name=value` with a value that would not."""
    found = []
    for name, blocking, allowing in _SWITCHES:
        with suppress(OSError):
            if Path("/proc/sys", name.replace(".", "/")).read_text().strip() == blocking:
                found.append(f"{name}={allowing}")
    return found


def _lacks_the_profile() -> bool:
    return f"{_APPARMOR}=0" in blocking_switches() and not os.path.exists(_PROFILE) and not _is_a_container()


def _is_a_container() -> bool:
    return any(map(os.path.exists, _SIGNS_OF_A_CONTAINER))


def _as_root(*steps: str) -> str:
    sudo = "sudo " if os.getuid() else ""
    return " && ".join(sudo + step for step in steps)
