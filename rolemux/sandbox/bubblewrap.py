"""Linux: the rules as bubblewrap's mounts."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from rolemux.sandbox.folder import Folder
from rolemux.sandbox.policy import EMPTY, Policy, Rule, Rules, ruling_path

# Without --cap-drop, root could remount a closed path.
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_MOUNT_THEN_RUN = 'mount -t overlay -o "$1" overlay "$2" && shift 2 && exec "$@"'


def prefix(policy: Policy, rules: Rules, *, overlaid: bool) -> list[str]:
    """What to put before a command."""
    words = [policy.sandbox.program, *_ISOLATION, *(["--share-net"] if policy.sandbox.network else [])]
    if overlaid:
        words = [
            *_overlay(policy),
            *words,
            "--unshare-user",
            "--uid",
            str(os.getuid()),
            "--gid",
            str(os.getgid()),
        ]
    words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    sealed = []
    for path, rule in sorted(rules.items(), key=lambda item: item[0].parts):
        if _prepare_place(path, rule, rules):
            continue
        if rule.access in ("read", "write"):
            words += [
                "--ro-bind-try" if rule.access == "read" else "--bind-try",
                rule.source or str(path),
                str(path),
            ]
        elif rule.access == "link":
            words += ["--symlink", rule.source, str(path)]
        elif rule == EMPTY and str(path) == "/dev/shm":
            pass  # It comes blank with /dev.
        elif path.is_dir():
            words += ["--tmpfs", str(path)]
            sealed += ["--remount-ro", str(path)] if rule.access == "hidden" else []
        elif os.path.exists(path):
            words += ["--ro-bind", "/dev/null", str(path)]  # Such a mount lets no device be opened.
    return [*words, *sealed, "--"]


def _prepare_place(path: Path, rule: Rule, rules: Rules) -> bool:
    """Clears the way to `path` if it lies in a stand-in, such as HOME. Returns whether that meets the rule.

    An earlier command may have left a link there, which a mount would follow.
    """
    above = ruling_path(path.parent, rules)
    around = rules.get(above, EMPTY)
    if around.access != "write" or not around.source:
        return False
    with Folder.at(around.source, path.parent.relative_to(above)) as folder:
        if rule.access == "link":
            folder.link(path.name, rule.source)
            return True
        is_wanted = folder.is_folder if os.path.isdir(rule.source or path) else folder.is_file
        if not is_wanted(path.name):
            folder.remove(path.name)
    return False


def can_overlay(root: Path) -> bool:
    """Whether `root` can get a throwaway view. The kernel gives a user none of a folder with mounts in it."""
    mounts = Path("/proc/self/mountinfo").read_bytes()
    return b" " + os.fsencode(root).replace(b" ", rb"\040") + b"/" not in mounts


def _overlay(policy: Policy) -> list[str]:
    """Writes to the repository land in a private folder. bubblewrap can do this itself only from 0.11."""
    lower, upper = Path(policy.folder, "lower"), Path(policy.folder, "upper")
    upper.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        lower.symlink_to(policy.root)  # The options have no quoting for the root's own path.
    work = tempfile.mkdtemp(dir=policy.folder)
    options = f"lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile,index=off"
    return [
        "unshare",
        "--map-root-user",
        "--mount",
        "/bin/sh",
        "-c",
        _MOUNT_THEN_RUN,
        "sh",
        options,
        policy.root,
    ]
