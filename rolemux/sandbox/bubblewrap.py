"""Linux: the rules as bubblewrap's mounts."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from rolemux.sandbox.policy import EMPTY, Policy, Rules, make_way, put_link, remove, ruling_path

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
        if (place := _place_in_stand_in(path, rules)) and rule.access == "link":
            put_link(place, rule.source)
            continue
        if place:
            _clear_for_mount(place, is_folder=os.path.isdir(rule.source or path))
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


def _place_in_stand_in(path: Path, rules: Rules) -> Path | None:
    """Where `path` really is, if it lies in a private folder that stands in for another, such as HOME."""
    above = ruling_path(path.parent, rules)
    around = rules.get(above, EMPTY)
    if around.access != "write" or not around.source:
        return None
    return make_way(Path(around.source), path.relative_to(above))


def _clear_for_mount(place: Path, *, is_folder: bool) -> None:
    """An earlier command may have left a link there, which the mount would follow."""
    if place.is_symlink() or (place.exists() and place.is_dir() != is_folder):
        remove(place)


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
