"""Whether a role's file tool may read or write a file. It goes by the rules that confine the role's shell.

A file tool runs outside the sandbox, where one file can have many names: through a symbolic link, a hard
link, a second mount, or another case of letters. So files are told apart by their device and inode.
"""

import os
from contextlib import suppress
from pathlib import Path

from rolemux.sandbox.forbidden import matches
from rolemux.sandbox.keys import is_secret_file_name
from rolemux.sandbox.policy import READ, WRITE, Policy, Rules, real, rule_for, ruling_path
from rolemux.sandbox.rules import rules_now, surveyed

_FORBIDDEN = "A deny rule of the user or the project forbids"
# These show the variables, descriptors and terminals of running programs.
_NO_FILES = ("/proc", "/dev")


def refusal_to_read(policy: Policy, path: str | Path) -> str | None:
    """The reason to tell the model, or None to allow. A relative `path` starts at the root."""
    rules = rules_now(policy, surveyed(policy))
    names = _names_of(policy, path, rules)
    if any(matches(policy.forbidden.reads, name) for name in [*names, Path(policy.root, path)]):
        return f"{_FORBIDDEN} reading {path}."
    # The survey finds secrets through git. Without it, it searches only so far.
    is_unsurveyed = not os.path.exists(Path(policy.root, ".git")) and is_secret_file_name(names[0].name)
    if is_unsurveyed or not all(_is_shown(policy, name, rules) for name in names):
        return f"{path} is hidden from this role, since it is not part of the project or may hold keys."
    return None


def refusal_to_search(policy: Policy, folder: str | Path) -> str | None:
    """The same for a tool that reads all below `folder`, and cannot leave out what is hidden there."""
    if refusal := refusal_to_read(policy, folder):
        return refusal
    rules = rules_now(policy, surveyed(policy))
    for name in _names_of(policy, folder, rules):
        for path in rules:
            # Search tools do not enter a git directory that they come across.
            is_searched = name in path.parents and ".git" not in path.relative_to(name).parts
            if is_searched and not _is_shown(policy, path, rules):
                return f"{folder} holds files that are hidden from this role. Search a folder below it."
    return None


def refusal_to_write(policy: Policy, path: str | Path) -> str | None:
    """The reason to tell the model, or None to allow. A relative `path` starts at the root."""
    rules = rules_now(policy, surveyed(policy))
    names = _names_of(policy, path, rules)
    for name in names:
        if refusal := _refusal_to_change(policy, name, rules):
            return refusal
    if os.path.isfile(names[0]) and names[0].stat().st_nlink > 1:
        return f"{path} is a hard link, so a write would change another file too."
    return None


def _refusal_to_change(policy: Policy, path: Path, rules: Rules) -> str | None:
    if path.is_relative_to(policy.temporary):
        return None
    if not path.is_relative_to(policy.root) or "$TMPDIR" in path.parts:
        return f"{path} is outside the repository. Temporary files go in {policy.temporary}."
    if policy.scope is None:
        return "This turn is read-only."
    name = str(path.relative_to(policy.root))
    # A file that is not there yet has no identity, and the disk may ignore the case of its name.
    forbidden = tuple(each.casefold() for each in policy.forbidden.writes + policy.forbidden.reads)
    if matches(forbidden, str(path).casefold()):
        return f"{_FORBIDDEN} changing {name}."
    if not policy.scope.covers(name):
        return f"{name} is outside the scope: {', '.join(policy.scope.entries)}."
    if not _is_shown(policy, path, rules):
        return f"{name} is hidden from this role, since it may hold keys."
    if any(map(path.is_relative_to, surveyed(policy).dependencies)):
        return f"{name} is part of an installed dependency, which roles cannot change."
    return None


def _is_shown(policy: Policy, path: Path, rules: Rules) -> bool:
    """False also where the shell sees something else in the file's place."""
    rule = rule_for(path, rules)
    if rule.access == "write" and ruling_path(path, rules).is_relative_to(policy.root):
        return True  # A reader's stand-in for a folder of the project shows all that the folder holds.
    return rule in (READ, WRITE) and not any(map(path.is_relative_to, _NO_FILES))


def _names_of(policy: Policy, path: str | Path, rules: Rules) -> list[Path]:
    """The path with its links resolved, then each name by which the rules know the same file."""
    # A tool that expands `~` goes elsewhere than one that does not, so both count.
    given = (Path(policy.root, os.path.expanduser(path)), Path(policy.root, path))
    resolved = [real(each) for each in given]
    if resolved[0] != resolved[1] and not os.path.lexists(resolved[1]):
        resolved.pop()
    known: dict[tuple[int, int], list[Path]] = {}
    for ruled in rules:
        if identity := _identity(ruled):
            known.setdefault(identity, []).append(ruled)
    names = list(resolved)
    for name in resolved:
        for above in (name, *name.parents):
            if (identity := _identity(above)) in known:
                names += [ruled / name.relative_to(above) for ruled in known[identity]]
                break
    return list(dict.fromkeys(names))


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        found = path.lstat()
        return found.st_dev, found.st_ino
    return None
