"""The file system as a command sees it: a set of rules, and the steps by which it is built."""

import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from rolemux.sandbox.policy import (
    EMPTY,
    HIDDEN,
    READ,
    WRITE,
    Rule,
    Rules,
    entries_of,
    real,
    rule_for,
    ruling_path,
)

# Each rule is a mount, and their cost to every command grows with the square of their number.
MOST_RULES = 250


class View:
    """Starts with everything readable. Whole folders are then blanked, and single paths shown in them."""

    def __init__(self, rules: Rules | None = None) -> None:
        self.rules: Rules = rules or {}
        self.home = real(Path.home())

    def is_shown(self, path: Path) -> bool:
        """Whether a command finds at `path` what is really there."""
        return rule_for(path, self.rules) in (READ, WRITE)

    def show(self, path: Path, rule: Rule = READ) -> None:
        """Shows what `path` names, with every link on the way to it. What is writable stays so."""
        if not os.path.exists(path):
            return
        target = self._show_links(path)
        if target == self.home:  # Its private stand-in must stay, to take the caches.
            for entry in entries_of(target):
                if not Path(entry.path).is_symlink() and entry.name != ".rolemux":
                    self.show(Path(entry.path), rule)
        elif rule == WRITE or not self.is_shown(target):
            self.rules[target] = rule

    def show_tool(self, path: Path) -> None:
        """The same for a path that nobody chose for the purpose, and that must not undo a blank folder."""
        if not os.path.exists(path):
            return
        target = real(path)
        if target not in self.rules and not self.home.is_relative_to(target):
            self.show(path)

    def hide(self, path: Path, rule: Rule = HIDDEN) -> None:
        if not self.is_shown(path):
            return
        self.pin(path)
        self.rules[path] = rule

    def pin(self, path: Path) -> None:
        """Gives a rule to the folders above `path`, or renaming one would carry it from under its own."""
        for folder in path.parents:
            if folder not in self.rules and rule_for(folder, self.rules) == WRITE:
                self.rules[folder] = WRITE

    def hide_second_mounts(self, folders: list[Path]) -> None:
        """Hides the other places at which Linux has mounted these folders, as WSL does with its disk."""
        mounts = _mounts()
        for folder in folders:
            for alias in _aliases(folder, mounts):
                if alias not in self.rules:
                    self.hide(alias)

    def pin_in_stand_ins(self) -> None:
        """Puts a blank mount between a stand-in, such as HOME, and each folder in it that has closed parts.

        Or a command could move that folder while another starts, and the closing mounts would miss it.
        """
        for path in list(self.rules):
            outer = ruling_path(path.parent, self.rules)
            top = ruling_path(outer.parent, self.rules)
            around = self.rules.get(top, READ)
            if around.access == "write" and around.source and outer != top:
                self.rules.setdefault(top / outer.relative_to(top).parts[0], EMPTY)

    def drop_needless_rules(self) -> None:
        """Each mount costs every command time."""
        for path in sorted(self.rules, key=lambda each: len(each.parts)):
            rule, around = self.rules[path], rule_for(path.parent, self.rules)
            is_repeated = rule == READ == around and not path.is_relative_to("/dev")  # /dev is always new.
            if is_repeated or (rule.access == "link" and around in (READ, WRITE)):
                del self.rules[path]

    def _show_links(self, path: Path) -> Path:
        """Returns where the links lead. `path` must exist, so they form no loop."""
        reached = Path("/")
        for name in path.parts[1:]:
            step = reached.parent if name == ".." else reached / name
            if step.is_symlink():
                if not self.is_shown(step):
                    self.rules[step] = Rule("link", os.readlink(step))
                step = self._show_links(reached / os.readlink(step))
            reached = step
        return reached


def fewer(paths: list[Path]) -> list[Path]:
    """Where there are too many paths to name, the folders that hold the most stand for them."""
    kept = set(paths)
    while len(kept) > 2 * MOST_RULES:
        [(fullest, _)] = Counter(path.parent for path in kept).most_common(1)
        kept = {path for path in kept if fullest not in path.parents} | {fullest}
    return sorted(kept)


def _mounts() -> list[tuple[str, str, str]]:
    """The device of each mount, the folder of that device which it shows, and where it shows it."""
    try:
        lines = os.fsdecode(Path("/proc/self/mountinfo").read_bytes()).splitlines()
    except OSError:
        return []
    rows = (line.split() for line in lines)
    return [(row[2], _unescaped(row[3]), _unescaped(row[4])) for row in rows]


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field)


def _aliases(folder: Path, mounts: list[tuple[str, str, str]]) -> list[Path]:
    around = [mount for mount in mounts if f"{folder}/".startswith(mount[2].rstrip("/") + "/")]
    if not around:
        return []
    device, shown, place = max(reversed(around), key=lambda mount: len(mount[2]))
    on_device = shown / folder.relative_to(place)
    aliases = []
    for other_device, other_shown, other_place in mounts:
        if other_device == device and on_device.is_relative_to(other_shown):
            alias = other_place / on_device.relative_to(other_shown)
            with suppress(OSError):
                if alias != folder and alias.samefile(folder):
                    aliases.append(alias)
    return aliases
