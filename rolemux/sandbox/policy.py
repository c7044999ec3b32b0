"""What a command may touch, before any platform has its say."""

import hashlib
import os
import sys
from pathlib import Path
from typing import Literal

from msgspec import Struct

from rolemux.sandbox.forbidden import Forbidden
from rolemux.tasks.scope import Scope

_LONGEST_TMPDIR = 35

CommandKind = Literal["reader", "implementer", "check", "hook", "generator", "trusted_setup"]
"""What a command is run for. Set-up that is not trusted is a generator, and a repro is a reader's."""


class Sandbox(Struct, frozen=True, kw_only=True):
    """What confines commands on this machine, with the user's settings."""

    kind: Literal["bubblewrap", "seatbelt", "off"]
    program: str = ""
    overlays: bool = False
    """Whether a role that changes nothing can be given a throwaway view of the repository."""
    network: bool = False
    writable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    """Further paths that commands may read. A relative one is in the person's checkout."""
    variables: tuple[str, ...] = ()
    """Further variables that commands may see."""
    ports: tuple[int, ...] = ()
    """This machine's loopback ports that commands may reach."""
    hosts: tuple[str, ...] = ()
    """Each is `name` for ports 80 and 443, or `name:port`. A name may start with `*.`."""
    setup_hosts: tuple[str, ...] = ()
    """The hosts that trusted set-up has reached, which generators may reach too."""
    home_of: str = ""
    """For a scratch tree: the task's tree, whose set-up has filled the private HOME."""
    checks: bool = False
    """Whether the task's own commands are confined too."""
    key_variables: tuple[str, ...] = ()
    """Variables that hold a provider's key, whatever they are called."""
    seconds: int = 0
    """The time limit of one command; 0 is none."""
    others: tuple[str, ...] = ()
    """The scopes of the units that may be creating files in the same tree meanwhile."""
    shown: tuple[str, ...] = ()
    """The worktrees of other tasks that commands may read: a race's candidates, for its judge."""

    @property
    def confines(self) -> bool:
        return self.kind != "off"


class Policy(Struct, frozen=True):
    """For the commands of one turn. Paths are text, since a policy is passed to hooks as JSON."""

    sandbox: Sandbox
    root: str
    scope: Scope | None
    """What may be changed. It is None for a reader, who leaves no lasting change."""
    scratch: str
    """The turn's own folder, which commands may read."""
    forbidden: Forbidden
    folder: str
    """Private to the turn, and gone after it."""
    kind: CommandKind = "reader"

    @property
    def temporary(self) -> Path:
        return Path(self.folder, "tmp")

    @property
    def commands(self) -> Path:
        return Path(self.folder, "commands")

    @property
    def programs(self) -> Path:
        """Holds the programs that a vendor's own shell would have on its PATH."""
        return self.commands / "bin"


class Rule(Struct, frozen=True, array_like=True):
    """Holds for a path and all below it, unless a deeper path has a rule."""

    access: Literal["read", "write", "hidden", "empty", "link"]
    source: str = ""
    """What is shown in the path's place. That, a blank folder and a link all need mounts."""


Rules = dict[Path, Rule]
READ, WRITE, HIDDEN, EMPTY = Rule("read"), Rule("write"), Rule("hidden"), Rule("empty")


def rule_for(path: Path, rules: Rules) -> Rule:
    return next((rules[each] for each in (path, *path.parents) if each in rules), READ)


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def private_folders(root: Path | None = None) -> Path:
    """Outside the repository, since tools treat a temporary folder inside one as part of it."""
    shared = real(os.environ.get("TMPDIR") or "/tmp")
    # macOS's own is so long that no socket's path would fit below it.
    is_too_long = sys.platform == "darwin" and len(str(shared)) > _LONGEST_TMPDIR
    if is_too_long or not shared.is_dir() or (root and shared.is_relative_to(root)):
        shared = real("/tmp")
    return shared / f"rolemux-{os.getuid()}"


def make_private(folder: Path) -> None:
    """Anybody could have made a folder of this name first."""
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private to you")


def short_name(path: str | Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
