"""What a command may touch, before any platform has its say."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from rolemux.sandbox.forbidden import Forbidden
from rolemux.tasks.scope import Scope

# A socket's whole path must fit in about 100 bytes, and macOS's own temporary folder takes half of them.
_LONGEST_TMPDIR = 40

CommandKind = Literal[
    "reader", "rehearsal", "implementer", "check", "hook", "generator", "setup", "trusted_setup"
]
"""What a command is run for.

A reader is a planner, a reviewer or a repro. A rehearsal tries a command that the implementer has asked for.
It writes as little as a reader, and its proxy refuses every host, to learn which ones the command wants.
"""


class Rights(Struct, frozen=True, kw_only=True):
    """What one kind of command gets beyond a reader's rights."""

    ports: bool = False
    hosts: Literal["none", "refused", "granted", "also_of_setup", "any"] = "none"
    variables: Literal["listed", "all_but_credentials"] = "listed"
    secret_files: bool = False
    """Whether it may read a `.env` that the person has given to the task."""
    package_credentials: bool = False
    installs: bool = False
    """Whether it may change installed dependencies."""
    private_git: bool = False
    """Whether it gets a copy of the git directory, which it may change."""
    home: Literal["reader", "implementer", "project"] = "project"
    """Which of a tree's private HOMEs it has. No role can leave anything where a check would load it."""


RIGHTS: dict[CommandKind, Rights] = {
    "reader": Rights(home="reader"),
    "rehearsal": Rights(hosts="refused", home="implementer"),
    "implementer": Rights(ports=True, home="implementer"),
    "check": Rights(ports=True, hosts="granted", variables="all_but_credentials", secret_files=True),
    "hook": Rights(
        ports=True, hosts="granted", variables="all_but_credentials", secret_files=True, private_git=True
    ),
    "generator": Rights(ports=True, hosts="also_of_setup", installs=True, private_git=True),
    "setup": Rights(ports=True, hosts="also_of_setup", installs=True, private_git=True),
    "trusted_setup": Rights(
        ports=True,
        hosts="any",
        variables="all_but_credentials",
        package_credentials=True,
        installs=True,
        private_git=True,
    ),
}


class Sandbox(Struct, frozen=True, kw_only=True):
    """What confines commands on this machine, with the user's settings."""

    kind: Literal["bubblewrap", "seatbelt", "off"]
    program: str = ""
    overlays: bool = False
    """Whether a role that changes nothing can be given a throwaway view of the repository."""
    shortcomings: tuple[str, ...] = ()
    """The ordinary things, such as "a heredoc", that the self-test could not use on this machine."""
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
    key_variables: tuple[str, ...] = ()
    """Variables that hold a provider's key, whatever they are called."""
    seconds: int = 0
    """The time limit of one command; 0 is none."""
    others: tuple[str, ...] = ()
    """The scopes of the units that may be creating files in the same tree meanwhile."""
    shown: tuple[str, ...] = ()
    """The worktrees of other tasks that commands may read: a race's candidates, for its judge."""
    runs_others_code: bool = False
    """Whether the tree holds somebody else's commits, so that no command may reach more than a reader."""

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
    checkout: str = ""
    """The person's checkout, if `root` is a task's worktree. Otherwise `root` is the person's own folder."""
    installs: bool = False
    """Whether the command is a check that starts by installing the dependencies."""

    @property
    def rights(self) -> Rights:
        rights = RIGHTS[self.kind]
        if self.sandbox.runs_others_code:
            return Rights(installs=rights.installs, private_git=rights.private_git, home=rights.home)
        return rights

    @property
    def may_install(self) -> bool:
        return self.rights.installs or self.installs

    @property
    def temporary(self) -> Path:
        return Path(self.folder, "tmp")

    @property
    def commands(self) -> Path:
        """Holds what RoleMux has written for the commands, which can read it but not change it."""
        return Path(self.folder, "commands")

    @property
    def programs(self) -> Path:
        """Holds the programs that a vendor's own shell would have on its PATH."""
        return self.commands / "bin"

    @property
    def wrappers(self) -> Path:
        """Holds the scripts that stand before the programs of their names on the PATH."""
        return self.commands / "wrappers"

    @property
    def authorities(self) -> Path:
        """The certificates that commands are to trust, if the proxy logs in to a registry for them."""
        return self.commands / "authorities.pem"

    @property
    def gateway(self) -> Path:
        """The socket over which a command hands RoleMux the ports that lead out of the sandbox."""
        return self.commands / "gate"


class Rule(Struct, frozen=True, array_like=True):
    """Holds for a path and all below it, unless a deeper path has a rule."""

    access: Literal["read", "write", "hidden", "empty", "link"]
    source: str = ""
    """What is shown in the path's place. That, a blank folder and a link all need mounts."""


Rules = dict[Path, Rule]
READ, WRITE, HIDDEN, EMPTY = Rule("read"), Rule("write"), Rule("hidden"), Rule("empty")


def rule_for(path: Path, rules: Rules) -> Rule:
    return rules.get(ruling_path(path, rules), READ)


def ruling_path(path: Path, rules: Rules) -> Path:
    """The nearest path at or above `path` that has a rule, or else the top of the file system."""
    while path not in rules and path.name:
        path = path.parent
    return path


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def private_folders(root: Path | None = None) -> Path:
    """The folder of all turns' temporary files.

    It is outside the repository, since tools treat a temporary folder inside one as part of it.
    """
    shared = real(os.environ.get("TMPDIR") or "/tmp")
    is_too_long = len(os.fsencode(shared)) > _LONGEST_TMPDIR
    if is_too_long or not shared.is_dir() or (root and shared.is_relative_to(root)):
        shared = real("/tmp")
    return shared / f"rolemux-{os.getuid()}"


def make_private(folder: Path) -> None:
    """Makes a folder that only the user can enter. Anybody could have made one of this name first."""
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private to you")


def short_name(path: str | Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def entries_of(folder: Path | str) -> list[os.DirEntry[str]]:
    """Empty for what is missing, closed or no folder."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def remove(path: Path) -> None:
    """Removes a file, a link or a folder. Overlays and Go leave folders that their owner may not change."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for folder, names, _ in os.walk(path):
        for below in (Path(folder, name) for name in names):
            with suppress(OSError):
                if not below.is_symlink():
                    below.chmod(0o700)
    shutil.rmtree(path, ignore_errors=True)
