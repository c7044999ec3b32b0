"""Reads the deny rules and ignore files of each vendor, the user's and the project's. None needs trust."""

import ast
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory
from rolemux.sandbox.forbidden import Forbidden, matches
from rolemux.tasks.scope import Scope
from rolemux.text import decode_leniently, one_line

Found = Iterator[tuple[Path, Forbidden]]
"""Each file that was looked for, with what it forbids."""
_CALL = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_UNREADABLE = (OSError, ValueError, SyntaxError, RecursionError)
_CLAUDE_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def forbidden_for(provider: str, root: Path, scope: Scope | None = None) -> Forbidden:
    """The rules that bind `provider` in `root`. Raises BAD_CONFIG if a file of them cannot be parsed.

    What any vendor may not read is a secret from all. The other rules bind only their own vendor.
    """
    found = []
    for checkout, (vendor, read) in product(checkouts_of(root), _READERS.items()):
        for file, rules in read(checkout, root):
            if problem := _problem_with(file):
                raise RoleMuxError("BAD_CONFIG", problem)
            found.append((file, rules if vendor == provider else Forbidden(reads=rules.reads)))
    if provider == "gemini":  # That file mostly lists dependencies and build output, which commands need.
        found += _gemini_ignored(root)
    # Or a role could lift a file's rules for the next turn. A scope that names the file is meant to edit it.
    named = {root / entry for entry in (scope.entries if scope else ())}
    guarding = {file for file, rules in found if rules.reads and file.is_relative_to(root)} - named
    return sum((rules for _, rules in found), Forbidden(writes=tuple(sorted(map(str, guarding)))))


def unreadable_paths(root: Path) -> dict[Path, set[str]]:
    """The patterns of what no role may read in `root`, by the file that gives them."""
    patterns: dict[Path, set[str]] = {}
    for checkout, read in product(checkouts_of(root), _READERS.values()):
        for file, rules in read(checkout, root):
            patterns.setdefault(file, set()).update(rules.reads)
    return patterns


def is_forbidden_to_run(provider: str, root: Path, command: str) -> bool:
    """For a command that does not come through the vendor. Claude Code applies its `Bash` rules itself."""
    forbidden = forbidden_for(provider, root)
    for checkout in checkouts_of(root) if provider == "claude" else ():
        for _, file in _claude_files(checkout):
            rules = _texts(read_settings(file), "permissions", "deny")
            patterns = [given.replace(":*", " *") for tool, given in _calls(rules) if tool == "Bash"]
            forbidden += Forbidden(commands=("*",) if "Bash" in rules else tuple(patterns))
    return forbidden.rule_against(command) is not None


def unreadable_settings(root: Path) -> list[Advisory]:
    """One for each file that would stop a turn, since its deny rules cannot be read."""
    readings = product(checkouts_of(root), _READERS.values())
    files = dict.fromkeys(file for checkout, read in readings for file, _ in read(checkout, root))
    return [Advisory("DENY_RULES_IGNORED", problem) for problem in map(_problem_with, files) if problem]


def _problem_with(file: Path) -> str | None:
    try:
        _parse(file)
    except _UNREADABLE as error:
        cause = one_line(str(error), 200)
        return f"{file} cannot be read ({cause}), and may hold deny rules. No role starts until you mend it."
    return None


def checkouts_of(root: Path) -> list[Path]:
    """`root`, and for a linked worktree the main checkout, which holds the settings that git ignores."""
    link = re.match(r"gitdir: (.*)/\.git/worktrees/[^/]+\Z", _text(root / ".git").strip())
    return [root, Path(os.path.realpath(root / link[1]))] if link else [root]


def claude_denials(checkout: Path) -> list[str]:
    """As they are written."""
    return [
        rule
        for _, file in _claude_files(checkout)
        for rule in _texts(read_settings(file), "permissions", "deny")
    ]


def claude_managed_rules(settings: Any, root: Path) -> Forbidden:
    """What an administrator's settings forbid, for those that Claude Code reports and no file holds."""
    return sum((_claude_rules(settings, each, each, root) for each in checkouts_of(root)), Forbidden())


def claude_reopened_paths(settings: Any, base: Path) -> list[str]:
    """The `denyRead` paths that `allowRead` opens again, wholly or in part, which no denial can say."""
    allowed = _claude_sandbox_paths(settings, "allowRead", base)
    denied = _claude_sandbox_paths(settings, "denyRead", base)
    return [path for path in denied if any(_is_within(each, path) for each in allowed)]


def _is_within(path: str, pattern: str) -> bool:
    return Path(path).is_relative_to(pattern) or matches((pattern,), path)


def _claude_files(checkout: Path) -> list[tuple[Path, Path]]:
    """Each settings file, after the folder that its rules mean by a leading slash."""
    home = _home("CLAUDE_CONFIG_DIR", ".claude")
    files = [(home, home / "settings.json")]
    files += [(checkout, checkout / ".claude" / name) for name in ("settings.json", "settings.local.json")]
    for folder in map(Path, _CLAUDE_MANAGED):
        managed = [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]
        files += [(checkout, file) for file in managed]
    return files


def _claude(checkout: Path, root: Path) -> Found:
    for anchor, file in _claude_files(checkout):
        yield file, _claude_rules(read_settings(file), anchor, checkout, root)


def _claude_rules(settings: Any, anchor: Path, checkout: Path, root: Path) -> Forbidden:
    forbidden = Forbidden()
    denied, asked = (_calls(_texts(settings, "permissions", kind)) for kind in ("deny", "ask"))
    # Nobody is there to ask. A rule that asks about every file names no secret.
    denied += [(tool, given) for tool, given in asked if tool == "Read" and given.strip("./*")]
    for (tool, given), base in product(denied, {checkout, root}):
        if given.startswith("//"):
            path = _plain(given[1:], base)
        else:
            path = _like_gitignore(given, anchor if given.startswith("/") and anchor != checkout else base)
        if tool == "Read":
            forbidden += Forbidden(reads=(path,))
        elif tool in ("Edit", "Write"):
            forbidden += Forbidden(writes=(path,))
    base = root if anchor == checkout else anchor
    reopened = claude_reopened_paths(settings, base)
    reads = tuple(path for path in _claude_sandbox_paths(settings, "denyRead", base) if path not in reopened)
    return forbidden + Forbidden(reads, _claude_sandbox_paths(settings, "denyWrite", base))


def _claude_sandbox_paths(settings: Any, key: str, base: Path) -> tuple[str, ...]:
    return _paths(_texts(settings, "sandbox", "filesystem", key), base)


def _codex(checkout: Path, root: Path) -> Found:
    folders = (Path("/etc/codex"), _home("CODEX_HOME", ".codex"), checkout / ".codex")
    configs = {folder / "config.toml": read_settings(folder / "config.toml") for folder in folders}
    # Every one of them, since an untrusted project must not lift the user's by choosing another.
    chosen = [name for config in configs.values() for name in _texts(config, "default_permissions")]
    for file, config in configs.items():
        yield file, Forbidden(variables=tuple(_texts(config, "shell_environment_policy", "exclude")))
        for name in chosen:
            yield (
                file,
                Forbidden(reads=_paths(_codex_denied(_at(config, "permissions", name, "filesystem")), root)),
            )
    file = folders[0] / "requirements.toml"
    yield (
        file,
        Forbidden(reads=_paths(_texts(read_settings(file), "permissions", "filesystem", "deny_read"), root)),
    )
    for file in (file for folder in folders for file in folder.glob("rules/*.rules")):
        yield file, Forbidden(commands=tuple(_codex_prefixes(read_settings(file))))


def _codex_denied(table: Any) -> list[str]:
    denied = []
    for key, value in table.items() if isinstance(table, dict) else ():
        if value in ("deny", "none") and not key.startswith(":"):
            denied.append(key)
        folder = "." if key.endswith("_roots") else key
        denied += [f"{folder}/{each}" for each in _codex_denied(value) if not folder.startswith(":")]
    return denied


def _codex_prefixes(starlark: ast.Module | None) -> Iterator[str]:
    nodes = ast.walk(starlark) if starlark else ()
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        with suppress(ValueError, TypeError, KeyError):
            rule = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
            if rule["decision"] == "forbidden":
                choices = ([word] if isinstance(word, str) else word for word in rule["pattern"])
                yield from (" ".join([*words, "*"]) for words in product(*choices))


def _copilot(checkout: Path, root: Path) -> Found:
    project = (checkout / ".github/copilot" / name for name in ("settings.json", "settings.local.json"))
    for file in (_home("COPILOT_HOME", ".copilot") / "settings.json", *project):
        denied = _texts(read_settings(file), "sandbox", "userPolicy", "filesystem", "deniedPaths")
        yield file, Forbidden(_paths(denied, root))


def _gemini(checkout: Path, root: Path) -> Found:
    for folder in (_home("GEMINI_CLI_HOME", "") / ".gemini", checkout / ".gemini"):
        file = folder / "settings.json"
        excluded = _texts(read_settings(file), "tools", "exclude")
        prefixes = [given for tool, given in _calls(excluded) if tool in ("run_shell_command", "ShellTool")]
        yield file, _commands_starting(prefixes)
        yield file, Forbidden(commands=("*",) if "run_shell_command" in excluded else ())
        for file in folder.glob("policies/*.toml"):
            rules = _at(read_settings(file), "rule")
            denying = (
                [rule for rule in rules if _at(rule, "decision") == "deny"] if isinstance(rules, list) else []
            )
            yield (
                file,
                _commands_starting([each for rule in denying for each in _texts(rule, "commandPrefix")]),
            )


def _commands_starting(prefixes: list[str]) -> Forbidden:
    return Forbidden(commands=tuple(f"{prefix.strip()} *" for prefix in prefixes))


def _gemini_ignored(root: Path) -> Found:
    file = root / ".geminiignore"
    lines = decode_leniently(os.fsencode(_text(file))).splitlines()
    ignored = [line.strip() for line in lines if line.strip() and not line.startswith(("#", "!"))]
    yield file, Forbidden(reads=tuple(_like_gitignore(line, root) for line in ignored))


def _opencode(checkout: Path, root: Path) -> Found:
    folders = (_home("XDG_CONFIG_HOME", ".config") / "opencode", checkout, checkout / ".opencode")
    for file in (folder / name for folder in folders for name in ("opencode.json", "opencode.jsonc")):
        permission = _at(read_settings(file), "permission")
        reads = _opencode_patterns(_at(permission, "read"), "deny", "ask")
        writes, commands = (_opencode_patterns(_at(permission, tool), "deny") for tool in ("edit", "bash"))
        # Its `*` crosses folders. A lone one comes with exceptions, or turns a tool off: it names no secret.
        reads, writes = ([re.sub(r"^\*+/?", "**/*", p) for p in each if p != "*"] for each in (reads, writes))
        yield file, Forbidden(_paths(reads, root), _paths(writes, root), tuple(commands))


def _opencode_patterns(rules: Any, *actions: str) -> list[str]:
    rules = rules if isinstance(rules, dict) else {"*": rules}
    return [pattern for pattern, action in rules.items() if action in actions]


def _antigravity(checkout: Path, root: Path) -> Found:
    file = Path.home() / ".gemini/antigravity-cli/settings.json"
    yield file, Forbidden()
    for action, given in _calls(_texts(read_settings(file), "permissions", "deny")):
        if action == "command":
            yield file, Forbidden(commands=("*" if given == "*" else f"{given} *",))
        elif action == "read_file" and given != "*":
            yield file, Forbidden(reads=_paths([given], root))
        elif action == "write_file":
            yield file, Forbidden(writes=_paths([given], root))


_READERS: dict[str, Callable[[Path, Path], Found]] = {
    "claude": _claude,
    "codex": _codex,
    "copilot": _copilot,
    "gemini": _gemini,
    "opencode": _opencode,
    "antigravity": _antigravity,
}


def _like_gitignore(pattern: str, base: Path) -> str:
    """A name without a slash counts at any depth."""
    anywhere = "/" not in pattern.rstrip("/")
    # A set such as [ab] becomes any one character, which forbids no less.
    pattern = re.sub(r"(?<!\\)\[[^]/]+\]", "?", pattern).replace("\\", "")
    return _plain(f"**/{pattern}" if anywhere else pattern.lstrip("/"), base)


def _plain(pattern: str, base: Path) -> str:
    return os.path.normpath(base / os.path.expanduser(re.sub("^//", "/", pattern.replace("\0", ""))))


def _paths(patterns: list[str], base: Path) -> tuple[str, ...]:
    return tuple(_plain(pattern, base) for pattern in patterns)


def _calls(rules: list[str]) -> list[tuple[str, str]]:
    return [(call[1], call[2]) for rule in rules if (call := _CALL.fullmatch(rule.strip())) and call[2]]


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _texts(value: Any, *keys: str) -> list[str]:
    found = _at(value, *keys)
    return [each for each in (found if isinstance(found, list) else [found]) if isinstance(each, str)]


def _text(file: Path) -> str:
    with suppress(OSError):
        # A cloned link to a device would never finish reading.
        return os.fsdecode(file.read_bytes()) if file.is_file() else ""
    return ""


def read_settings(file: Path) -> Any:
    """None for a file that is missing or broken. `_problem_with` tells them apart."""
    with suppress(*_UNREADABLE):
        return _parse(file)
    return None


def _parse(file: Path) -> Any:
    return _parse_bytes(file.read_bytes(), file.suffix) if os.path.isfile(file) else None


@lru_cache(maxsize=64)
def _parse_bytes(data: bytes, suffix: str) -> Any:
    text = decode_leniently(data)
    if suffix == ".toml":
        return tomllib.loads(text)
    if suffix == ".rules":
        return ast.parse(text)
    with suppress(ValueError):
        return json.loads(text)  # json5 is hundreds of times slower, and each check waits for this.
    import json5

    # In brackets, since a file of nothing but comments is no mistake.
    values = json5.loads(f"[{text}\n]")
    if len(values) > 1:
        raise ValueError("it holds more than one value")
    return values[0] if values else None
