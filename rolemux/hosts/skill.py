"""The files that teach a host to use RoleMux: what they hold, where they go, and whether they are current."""

import hashlib
import os
import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from rolemux.text import decode_leniently

HOSTS = ("claude", "codex", "copilot", "antigravity")
State = Literal["missing", "current", "stale", "edited"]

_PROJECT_FOLDERS = {"claude": ".claude", "codex": ".agents", "copilot": ".github", "antigravity": ".agents"}
_SKILL = Path("skills", "rolemux", "SKILL.md")
_RULE = """\
# Codex runs `rolemux` outside its sandbox: it has to write git refs and reach its models.
prefix_rule(pattern=["rolemux"], decision="allow")
"""
_STAMPED = re.compile(r"(.*\n)[^\n]*Written by rolemux install: (\w+)[^\n]*\s*", re.DOTALL)


class HostFile(Struct, frozen=True):
    """One file that `install` writes, and the hosts that read it."""

    path: Path
    hosts: tuple[str, ...]
    kind: Literal["skill", "rule"]

    @property
    def text(self) -> str:
        """What the file should hold. It ends with its digest, which tells an old copy from an edited one."""
        if self.kind == "rule":
            return f"{_RULE}# Written by rolemux install: {_digest(_RULE)}\n"
        body = Path(__file__).with_name("SKILL.md").read_text(encoding="utf-8") + "\n"
        return f"{body}<!-- Written by rolemux install: {_digest(body)} -->\n"

    def state(self) -> State:
        if not self.path.exists():
            return "missing"
        if not self.path.is_file():
            return "edited"
        found = decode_leniently(self.path.read_bytes())
        if found.rstrip() == self.text.rstrip():
            return "current"
        stamped = _STAMPED.fullmatch(found)
        if stamped and stamped[2] == _digest(stamped[1]):
            return "stale"
        return "edited"


def skill_files(root: Path | None) -> list[HostFile]:
    """Each place for the skill in the checkout `root`, or else the user's own. Hosts may share one."""
    folders = _project_folders(root) if root else _global_folders()
    sharing: dict[str, list[str]] = {}
    for host, folder in folders.items():
        # People link one host's skills to another's.
        sharing.setdefault(os.path.realpath(folder / _SKILL.parent), []).append(host)
    return [HostFile(folders[hosts[0]] / _SKILL, tuple(hosts), "skill") for hosts in sharing.values()]


def codex_rule() -> HostFile:
    return HostFile(_home_of("CODEX_HOME", ".codex") / "rules" / "rolemux.rules", ("codex",), "rule")


def _project_folders(root: Path) -> dict[str, Path]:
    return {host: root / name for host, name in _PROJECT_FOLDERS.items()}


def _global_folders() -> dict[str, Path]:
    return {
        "claude": _home_of("CLAUDE_CONFIG_DIR", ".claude"),
        "codex": Path.home() / ".agents",
        "copilot": _home_of("COPILOT_HOME", ".copilot"),
        "antigravity": Path.home() / ".gemini" / "config",
    }


def _home_of(variable: str, default: str) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or Path.home() / default)).absolute()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
