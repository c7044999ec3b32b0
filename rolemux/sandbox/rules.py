"""Every rule for one command: the checkout's layout, the keys, and the places for temporary files."""

import json
import os
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from rolemux.config.disk import replace_text
from rolemux.gitstore import survey
from rolemux.process.locks import FileLock
from rolemux.process.worktree_env import PYTHON_HOOK
from rolemux.sandbox import keys
from rolemux.sandbox.forbidden import existing_matches
from rolemux.sandbox.layout import MOST_RULES, Layout
from rolemux.sandbox.policy import (
    EMPTY,
    HIDDEN,
    READ,
    WRITE,
    Policy,
    Rule,
    Rules,
    real,
    rule_for,
    short_name,
)
from rolemux.sandbox.variables import confined_env
from rolemux.sandbox.vendor_rules import checkouts_of
from rolemux.tasks.scope import Scope

# These hold other programs' sockets and files, so on Linux a command gets blank ones.
_REPLACED = ("/tmp", "/var/tmp", "/run", "/dev/shm")
_NAMING_TOOLS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "CARGO_HOME", "RUSTUP_HOME", "GOPATH")


class Survey(Struct, frozen=True):
    """Made before the turn's first command. Files that its commands make later thus stay theirs to change."""

    rules: list[tuple[Path, Rule]]
    variables: dict[str, str]
    overlaid: bool
    dependencies: list[Path]
    """The folders of installed dependencies that the commands cannot change."""


def surveyed(policy: Policy) -> Survey:
    file = Path(policy.folder, "survey.json")
    if not file.exists():
        with FileLock(Path(policy.folder, "survey.lock")):
            if not file.exists():
                found = msgspec.to_builtins(_survey(policy), enc_hook=str)
                replace_text(file, json.dumps(found), durable=False)
    return _read_survey(file.read_bytes())


@lru_cache(maxsize=16)
def _read_survey(data: bytes) -> Survey:
    return msgspec.convert(json.loads(data), Survey, dec_hook=lambda kind, text: kind(text))


def rules_now(policy: Policy, found: Survey) -> Rules:
    rules = dict(found.rules)
    rules |= dict.fromkeys(_made_by_others(policy, rules), READ)
    opened = [real(Path(policy.root, os.path.expanduser(each))) for each in policy.sandbox.writable]
    for socket in keys.sockets():
        if socket.is_socket() and not any(map(socket.is_relative_to, opened)):
            _hide(_cover_of(socket, rules), rules)
    # Mounts follow links, so a path that has become one would open wherever it leads.
    return {path: rule for path, rule in rules.items() if rule != WRITE or real(path) == path}


def _cover_of(socket: Path, rules: Rules) -> Path:
    """Its folder, if that holds only sockets: the command cannot start if what it hides has just gone."""
    with suppress(OSError):
        is_read_only = rule_for(socket.parent, rules) == READ
        if is_read_only and all(each.is_socket() for each in socket.parent.iterdir()):
            return socket.parent
    return socket


def _survey(policy: Policy) -> Survey:
    root, git_folders = Path(policy.root), survey.git_folders(Path(policy.root))
    layout = Layout(policy)
    rules = layout.rules()
    overlaid = policy.scope is None and rules == {root: WRITE}
    rules |= {real(root / os.path.expanduser(each)): WRITE for each in policy.sandbox.writable}
    links = [root / ".git", *survey.submodule_links(root)]
    rules |= {path: READ for path in map(real, policy.sandbox.shown) if path.exists()}
    rules |= {path: READ for path in map(real, [*links, *git_folders, Path(policy.scratch)]) if path.exists()}
    # A reviewer's results must not rest on what an implementer left in a cache.
    cache = Path(policy.folder).with_name(f"{short_name(git_folders[1])}-{'w' if policy.scope else 'r'}")
    cache.mkdir(exist_ok=True)
    rules |= {cache.parent: HIDDEN, cache: WRITE, policy.temporary: WRITE}
    rules[policy.commands] = READ
    if policy.sandbox.kind == "bubblewrap":
        rules = _replaced_folders(policy, list(rules)) | rules
    _apply_denials(policy, rules, {*layout.dependencies, *git_folders})
    if policy.sandbox.kind == "bubblewrap":
        _keep_git_working(policy, rules, git_folders[0] / "index")
        _rebuild_home(root, rules)
        rules = {path: rule for path, rule in rules.items() if not _changes_nothing(path, rules)}
    closed = [path for path in layout.dependencies if rule_for(path, rules) == READ]
    return Survey(list(rules.items()), confined_env(policy, cache), overlaid, closed)


def _replaced_folders(policy: Policy, known: list[Path]) -> Rules:
    """Whatever the work needs from a replaced folder is shown in it again."""
    named = [part for name in _NAMING_TOOLS for part in os.environ.get(name, "").split(os.pathsep)]
    needed = [Path.home(), Path(PYTHON_HOOK), *map(Path, filter(os.path.isabs, named)), *known]
    links = [*Path(policy.root).iterdir(), *policy.programs.iterdir(), Path("/etc/resolv.conf")]
    needed += [real(path) for path in (*needed, *links)]
    rules: Rules = {}
    for folder in filter(Path.is_dir, map(real, _REPLACED)):
        rules[folder] = Rule("write", str(policy.temporary)) if folder == real("/tmp") else EMPTY
        for path in dict.fromkeys(each for each in needed if str(each).startswith(f"{folder}/")):
            top = folder / path.relative_to(folder).parts[0]
            # Beside the one file that is wanted, /run/user and /run/systemd hold sockets.
            rules[path if top in (Path("/run/user"), Path("/run/systemd")) else top] = READ
    return rules


def _apply_denials(policy: Policy, rules: Rules, skipped: set[Path]) -> None:
    root = Path(policy.root)
    checkouts = checkouts_of(root)
    for path in _fewer(existing_matches(policy.forbidden.writes, checkouts, skipped)):
        rules |= {each: READ for each, rule in rules.items() if path in each.parents and rule == WRITE}
        if rule_for(path, rules).access == "write":
            _pin(path, rules)
            rules[path] = READ
    secret = keys.key_paths(policy)
    for file, key, value in survey.configuration(root):
        if key == "user.signingkey":
            secret.append(real(root / os.path.expanduser(value.removesuffix(".pub"))))
        elif keys.without_secrets(f"{key} {value}") != f"{key} {value}":
            copy = Path(policy.folder, short_name(file))
            copy.write_bytes(os.fsencode(keys.without_secrets(os.fsdecode(file.read_bytes()))))
            rules[real(file)] = Rule("read", str(copy))
    for path in filter(keys.needs_cover, secret):
        _hide(path, rules)
    for path in _fewer(existing_matches(policy.forbidden.reads, checkouts, skipped)):
        if not root.is_relative_to(path):
            for below in [each for each in rules if path in each.parents and root in each.parents]:
                del rules[below]
        _hide(path, rules)


def _keep_git_working(policy: Policy, rules: Rules, index: Path) -> None:
    """`git diff` would die of a tracked file that is hidden, and print all that a hidden folder held."""
    root, copy = Path(policy.root), Path(policy.folder, "index")
    hidden = [path for path, rule in rules.items() if rule == HIDDEN and root in path.parents]
    if rule_for(index, rules) == READ and survey.copy_index_skipping(root, index, hidden, copy):
        rules[index] = Rule("read", str(copy))


def _rebuild_home(root: Path, rules: Rules) -> None:
    """Leaves the hidden entries out. A cover falls off a file that is replaced, like ~/.claude.json."""
    home = real(Path.home())
    if home in (root, home.parent) or rule_for(home, rules) != READ or not os.access(home, os.R_OK):
        return
    if len(entries := list(home.iterdir())) > MOST_RULES:
        return
    rules[home] = HIDDEN
    for entry in entries:
        if rules.get(entry) == HIDDEN:
            del rules[entry]
        else:
            rules.setdefault(entry, Rule("link", os.readlink(entry)) if entry.is_symlink() else READ)


def _changes_nothing(path: Path, rules: Rules) -> bool:
    """Each mount costs every command time. /dev is blank, whatever the rules say."""
    return rules[path] == READ == rule_for(path.parent, rules) and not path.is_relative_to("/dev")


def _hide(path: Path, rules: Rules) -> None:
    around = rule_for(path, rules)
    if around in (READ, WRITE):
        _pin(path, rules)
        rules[path] = HIDDEN


def _pin(path: Path, rules: Rules) -> None:
    """A folder that has a rule cannot be renamed, which would carry `path` away from under its own."""
    for folder in path.parents:
        if folder not in rules and rule_for(folder, rules) == WRITE:
            rules[folder] = WRITE


def _fewer(paths: list[Path]) -> list[Path]:
    """Where there are too many to name, the folders that hold the most stand for them."""
    kept = set(paths)
    while len(kept) > 2 * MOST_RULES:
        [(fullest, _)] = Counter(path.parent for path in kept).most_common(1)
        kept = {path for path in kept if fullest not in path.parents} | {fullest}
    return sorted(kept)


def _made_by_others(policy: Policy, rules: Rules) -> list[Path]:
    if not (policy.scope and policy.sandbox.others):
        return []
    root, others = Path(policy.root), Scope(policy.sandbox.others)
    starts = [root / start for start in others.roots]
    folders = [path for path, rule in rules.items() if rule == WRITE and path.is_relative_to(root)]
    entries = [path for folder in filter(Path.is_dir, folders) for path in folder.iterdir()]
    theirs = [
        path
        for path in {*entries, *starts} - set(rules)
        if others.covers(name := str(path.relative_to(root))) and not policy.scope.covers(name)
    ]
    return [path for path in theirs if rule_for(path, rules) == WRITE and real(path) == path][:MOST_RULES]
