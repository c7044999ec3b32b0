"""Reads the deny rules and ignore files of each vendor, the user's and the project's. None needs trust."""

import ast
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from rolemux.sandbox.forbidden import Forbidden

Found = Iterator[Forbidden]
_CALL = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_STRING_OR_NOT_JSON = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)
_CLAUDE_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def forbidden_for(provider: str, root: Path) -> Forbidden:
    """What any vendor may not read is a secret from all. The other rules bind only their own vendor."""
    total = Forbidden()
    for checkout, (vendor, read) in product(checkouts_of(root), _READERS.items()):
        for rules in read(checkout, root):
            total += rules if vendor == provider else Forbidden(reads=rules.reads)
    if provider == "gemini":
        lines = _text(root / ".geminiignore").splitlines()
        ignored = [line.strip() for line in lines if line.strip() and not line.startswith(("#", "!"))]
        total += Forbidden(reads=tuple(_like_gitignore(line, root) for line in ignored))
    return total


def checkouts_of(root: Path) -> list[Path]:
    """`root`, and for a linked worktree the main checkout, which holds the settings that git ignores."""
    link = re.match(r"gitdir: (.*)/\.git/worktrees/[^/]+\Z", _text(root / ".git").strip())
    return [root, Path(os.path.realpath(root / link[1]))] if link else [root]


def claude_settings(checkout: Path) -> list[tuple[Path, Any]]:
    """Each settings file's content, after the folder that its rules mean by a leading slash."""
    home = _home("CLAUDE_CONFIG_DIR", ".claude")
    files = [(home, home / "settings.json")]
    files += [(checkout, checkout / ".claude" / name) for name in ("settings.json", "settings.local.json")]
    files += [(checkout, Path(folder, "managed-settings.json")) for folder in _CLAUDE_MANAGED]
    return [(anchor, _json(file)) for anchor, file in files]


def claude_denials(settings: Any) -> list[str]:
    return _texts(settings, "permissions", "deny")


def _claude(checkout: Path, root: Path) -> Found:
    for anchor, settings in claude_settings(checkout):
        for (tool, given), base in product(_calls(claude_denials(settings)), {checkout, root}):
            if given.startswith("//"):
                path = _plain(given[1:], base)
            else:
                path = _like_gitignore(
                    given, anchor if given.startswith("/") and anchor != checkout else base
                )
            if tool == "Read":
                yield Forbidden(reads=(path,))
            elif tool in ("Edit", "Write"):
                yield Forbidden(writes=(path,))
        reads, writes = (_texts(settings, "sandbox", "filesystem", key) for key in ("denyRead", "denyWrite"))
        # Settings that close the whole home open parts of it again, which a list of denials cannot say.
        if not _at(settings, "sandbox", "filesystem", "allowRead"):
            yield Forbidden(reads=_paths(reads, root if anchor == checkout else anchor))
        yield Forbidden(writes=_paths(writes, root if anchor == checkout else anchor))


def _codex(checkout: Path, root: Path) -> Found:
    folders = (Path("/etc/codex"), _home("CODEX_HOME", ".codex"), checkout / ".codex")
    configs = [_toml(folder / "config.toml") for folder in folders]
    chosen = [name for config in configs if isinstance(name := config.get("default_permissions"), str)]
    for config in configs:
        yield Forbidden(variables=tuple(_texts(config, "shell_environment_policy", "exclude")))
        for name in chosen[-1:]:
            yield Forbidden(reads=_paths(_codex_denied(_at(config, "permissions", name, "filesystem")), root))
    required = _toml(folders[0] / "requirements.toml")
    yield Forbidden(reads=_paths(_texts(required, "permissions", "filesystem", "deny_read"), root))
    for file in (file for folder in folders for file in folder.glob("rules/*.rules")):
        yield Forbidden(commands=tuple(_codex_prefixes(_text(file))))


def _codex_denied(table: Any) -> list[str]:
    denied = []
    for key, value in table.items() if isinstance(table, dict) else ():
        if value in ("deny", "none") and not key.startswith(":"):
            denied.append(key)
        folder = "." if key.endswith("_roots") else key
        denied += [f"{folder}/{each}" for each in _codex_denied(value) if not folder.startswith(":")]
    return denied


def _codex_prefixes(starlark: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):
        for call in (node for node in ast.walk(ast.parse(starlark)) if isinstance(node, ast.Call)):
            with suppress(ValueError, TypeError, KeyError):
                rule = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
                if rule["decision"] == "forbidden":
                    choices = ([word] if isinstance(word, str) else word for word in rule["pattern"])
                    yield from (" ".join([*words, "*"]) for words in product(*choices))


def _copilot(checkout: Path, root: Path) -> Found:
    project = (checkout / ".github/copilot" / name for name in ("settings.json", "settings.local.json"))
    for settings in map(_json, (_home("COPILOT_HOME", ".copilot") / "settings.json", *project)):
        yield Forbidden(_paths(_texts(settings, "sandbox", "userPolicy", "filesystem", "deniedPaths"), root))


def _gemini(checkout: Path, root: Path) -> Found:
    for folder in (_home("GEMINI_CLI_HOME", "") / ".gemini", checkout / ".gemini"):
        excluded = _texts(_json(folder / "settings.json"), "tools", "exclude")
        prefixes = [given for tool, given in _calls(excluded) if tool in ("run_shell_command", "ShellTool")]
        for file in folder.glob("policies/*.toml"):
            rules = _toml(file).get("rule")
            for rule in rules if isinstance(rules, list) else ():
                prefixes += _texts(rule, "commandPrefix") if _at(rule, "decision") == "deny" else []
        yield Forbidden(commands=tuple(f"{prefix.strip()} *" for prefix in prefixes))
        yield Forbidden(commands=("*",) if "run_shell_command" in excluded else ())


def _opencode(checkout: Path, root: Path) -> Found:
    folders = (_home("XDG_CONFIG_HOME", ".config") / "opencode", checkout, checkout / ".opencode")
    for folder, name in product(folders, ("opencode.json", "opencode.jsonc")):
        permission = _at(_json(folder / name), "permission")
        reads, writes, commands = (
            _opencode_denied(_at(permission, tool)) for tool in ("read", "edit", "bash")
        )
        # Its `*` crosses folders. A lone one comes with exceptions, or turns a tool off: it names no secret.
        reads, writes = ([re.sub(r"^\*+/?", "**/*", p) for p in each if p != "*"] for each in (reads, writes))
        yield Forbidden(_paths(reads, root), _paths(writes, root), tuple(commands))


def _opencode_denied(rules: Any) -> list[str]:
    rules = rules if isinstance(rules, dict) else {"*": rules}
    return [pattern for pattern, action in rules.items() if action == "deny"]


def _antigravity(checkout: Path, root: Path) -> Found:
    settings = _json(Path.home() / ".gemini/antigravity-cli/settings.json")
    for action, given in _calls(_texts(settings, "permissions", "deny")):
        if action == "command":
            yield Forbidden(commands=("*" if given == "*" else f"{given} *",))
        elif action == "read_file" and given != "*":
            yield Forbidden(reads=_paths([given], root))
        elif action == "write_file":
            yield Forbidden(writes=_paths([given], root))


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
        return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
    return ""


def _json(file: Path) -> Any:
    """Most of these files may hold comments and trailing commas."""
    text = _text(file)
    for _ in range(2):  # A comment may stand between a comma and its bracket.
        text = _STRING_OR_NOT_JSON.sub(lambda found: found[1] or "", text)
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return {}


def _toml(file: Path) -> dict[str, Any]:
    with suppress(ValueError):
        return tomllib.loads(_text(file))
    return {}
