"""The descriptor of an agent CLI: the facts about it that are data and not behaviour."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from rolemux.text import decode_leniently


class Releases(Struct, frozen=True):
    """The releases of an npm package that RoleMux is known to work with."""

    package: str
    least: str
    newest_tested: str


class ProjectEndpoints(Struct, frozen=True):
    """Where a repository's settings can choose the program's endpoint, and so send a login anywhere."""

    files: tuple[str, ...]
    parse: Callable[[str], Mapping[str, Any]]
    keys: str
    """A regular expression."""
    usual: str = ""
    """The value that only names the vendor's own endpoint."""

    def first_differing(self, checkout: Path, own: Mapping[str, object]) -> tuple[str, str] | None:
        """The file and the key of a value that is not also the person's `own`."""
        for name in self.files:
            for key, value in self._values(checkout / name).items():
                is_on = str(value).lower().rstrip("/") not in ("", "0", "false", "none", self.usual)
                if re.fullmatch(self.keys, key) and is_on and str(value) != own.get(key):
                    return name, key
        return None

    def _values(self, file: Path) -> Mapping[str, Any]:
        with suppress(OSError, ValueError):
            if file.is_file():
                return self.parse(decode_leniently(file.read_bytes()))
        return {}


class Vendor(Struct, frozen=True, kw_only=True):
    program: str
    title: str
    install: str
    """A sentence that says how to get the program."""
    releases: Releases | None = None
    version_arguments: tuple[str, ...] = ("--version",)
    login_arguments: tuple[str, ...] | None = None
    """None where RoleMux does not know how to sign in."""
    speeds: tuple[str, ...] | None = ("standard",)
    """None leaves the judgement to the program."""
    searches_sessions: bool = True
    """Whether it takes anything but a UUID for a name to search for. Session ids travel between clones."""
    copies_sessions: bool = False
    tells_of_summaries: bool = True
    starts_early: bool = False
    """Whether it may start before its prompt is known.

    Checks and set-up run meanwhile, so it must load no settings, hooks or servers from the worktree.
    """
    needs_shell: bool = False
    """Whether its only way to read a file is a command."""
    project_endpoints: ProjectEndpoints | None = None
    caveat: str = ""
    """What `doctor` says beside its login."""

    def needed_update(self, version: str) -> str:
        """What to do about a version below the least, or nothing."""
        known = self.releases
        # A build from source calls itself 0.0.0.
        if known is None or not any(_numbers(version)) or _numbers(version) >= _numbers(known.least):
            return ""
        update = f"npm install -g {known.package}@latest"
        return f"RoleMux needs {known.least} or newer. Update it, as with `{update}`."

    def untested(self, version: str) -> str:
        """What to say of a version beyond the newest tested one, or nothing."""
        known = self.releases
        if known is None or _numbers(version) <= _numbers(known.newest_tested):
            return ""
        return f"The newest tested version is {known.newest_tested}. `rolemux doctor --live` tries this one."


def version_in(text: str) -> str:
    found = re.search(r"\d+\.\d+(?:[.+-]?\w)*", text)
    return found[0] if found else ""


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))
