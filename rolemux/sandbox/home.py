"""The private HOME of a confined command, where its tools keep their state and caches.

A task's tree has three, which last as long as it does: one for readers, one for the implementer, and one for
the project's own commands. Each starts with links to the packages that the person has downloaded, which it
can read but not change. A role's also has links to what the project's commands have downloaded.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from rolemux.config.disk import home_folder
from rolemux.process.locks import FileLock
from rolemux.sandbox import keys, tool_settings
from rolemux.sandbox.folder import Folder
from rolemux.sandbox.forbidden import matches
from rolemux.sandbox.policy import (
    READ,
    WRITE,
    Policy,
    Rule,
    entries_of,
    real,
    remove,
    short_name,
)
from rolemux.sandbox.toolchains import IN_HOME, in_home, wildcards_of
from rolemux.sandbox.view import View

# The files by which a project is known to need a cache, and the parts of that cache. `**` is every file.
_PACKAGE_CACHES = {
    "Cargo.toml": ".cargo/registry/src/*/* .cargo/registry/cache/*/* .cargo/registry/index/** "
    ".cargo/git/db/* .cargo/git/checkouts/*/*",
    "go.mod": "go/pkg/mod/cache/download/**",
    "pom.xml": ".m2/repository/** .m2/wrapper/dists/*",
    "gradlew": ".gradle/wrapper/dists/*/*/*",
    "yarn.lock": ".yarn/berry/cache/*",
    "*.csproj": ".nuget/packages/*/*",
    "pubspec.yaml": ".pub-cache/hosted/*/* .pub-cache/hosted-hashes/*/*",
    "build.sbt": ".cache/coursier/** .sbt/boot/* .ivy2/cache/*/*",
    "deno.json*": ".cache/deno/remote/*/* .cache/deno/npm/*/*",
    ".pre-commit-config.yaml": ".cache/pre-commit/db.d*",
}
MANIFESTS = tuple(_PACKAGE_CACHES)
_LOCKS = (".lock", ".lck", ".lastUpdated", ".partial")
_CHANGED_IN_PLACE = re.compile(r"\.(repositories|properties|db)$|^maven-metadata|-SNAPSHOT|^list$")


class Home:
    def __init__(self, policy: Policy, view: View) -> None:
        self._policy, self._view = policy, view
        self._checkout = Path(policy.checkout or policy.root)
        is_lasting = policy.sandbox.confines and (policy.checkout or policy.sandbox.home_of)
        if is_lasting:
            self._homes = _folder_for(real(policy.sandbox.home_of or policy.root))
        else:
            self._homes = Path(policy.folder, "homes")
        self.folder = self._homes / policy.rights.home
        # Compilers rebuild a dependency whose path has changed, so HOME keeps its path where it can.
        self.is_mounted = policy.sandbox.kind == "bubblewrap" and not view.home.is_relative_to(policy.root)
        self.is_mounted &= view.home.is_dir() and view.home != view.home.parent
        self.path = view.home if self.is_mounted else self.folder
        """The value of the variable HOME."""
        self.downloads: Path | None = None
        """For trusted set-up, a cache that all the repository's tasks share, and nothing else can write."""

    def blank(self) -> None:
        """Takes the person's HOME out of the view."""
        view, root = self._view, Path(self._policy.root)
        if self.is_mounted:
            view.rules[view.home] = Rule("write", str(self.folder))
        elif not view.home.is_relative_to(root):
            view.rules[view.home] = Rule("hidden")
        else:  # The person has asked about this very folder.
            for entry in entries_of(view.home):
                if entry.name.startswith(".") or entry.name == "Library":
                    view.rules.setdefault(real(entry.path), Rule("hidden"))

    def fill(self, shown: dict[str, Path], settings: dict[str, str], manifests: set[str]) -> None:
        """`shown` paths and `settings` go by their names in HOME. `manifests` are the project's."""
        self._homes.mkdir(exist_ok=True)
        with FileLock(self._homes / "lock"):
            self._start()
            for name in {*tool_settings.NAMES, *keys.PACKAGE_CREDENTIALS} - {*settings, *shown}:
                if os.path.lexists(f"{self.folder}/{name}"):
                    with self._around(name) as (folder, last):
                        folder.remove(last)
            for name, text in settings.items():
                with self._around(name) as (folder, last):
                    folder.write(last, os.fsencode(text))
            if self._policy.rights.package_credentials:
                self._lend_credentials()
            self._link_downloads(manifests)
            for name, path in shown.items():
                if not (self.is_mounted and path == Path.home() / name):  # Else a mount puts it there.
                    self._link(name, path)

    @contextmanager
    def _around(self, name: str) -> Iterator[tuple[Folder, str]]:
        """The folder that holds `name`, and the last part of that name."""
        with Folder.at(self.folder, os.path.dirname(name)) as folder:
            yield folder, os.path.basename(name)

    def _link(self, name: str, target: Path) -> None:
        with self._around(name) as (folder, last):
            folder.link(last, target)

    def _start(self) -> None:
        """Trusted set-up has the person's credentials, so it must load nothing that a model has left."""
        touched = self._homes / "touched"
        if self._policy.kind == "trusted_setup":
            if touched.exists():
                remove(self.folder)
                touched.unlink()
            self.downloads = _folder_for(self._checkout) / "downloads"
            self.downloads.mkdir(exist_ok=True)
            self._view.rules[self.downloads] = WRITE
        elif self._policy.rights.home == "project":
            touched.touch()
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.folder.chmod(0o700)
        if not self.is_mounted:
            self._view.rules[self.folder] = WRITE

    def _lend_credentials(self) -> None:
        for pattern in keys.PACKAGE_CREDENTIALS:
            for name, file in in_home(pattern):
                if os.path.exists(file) and not matches(self._policy.forbidden.reads, file):
                    self._link(name, self._shown_aside(file))

    def _shown_aside(self, path: Path) -> Path:
        """Shows a path of the person's under another name, since the private HOME may have taken its own."""
        aside = self._homes / "person" / short_name(path)
        with Folder.at(self._homes, "person") as folder:
            folder.link(aside.name, real(path))
        if self._policy.sandbox.kind == "bubblewrap" and not self._view.is_shown(aside):
            self._view.rules[aside] = Rule("read", str(real(path)))
        else:
            self._view.show(real(path))
        return aside

    def _link_downloads(self, manifests: set[str]) -> None:
        caches = [pattern for manifest in sorted(manifests) for pattern in _PACKAGE_CACHES[manifest].split()]
        projects = self._homes / "project"
        inherits = self.folder != projects and projects.is_dir()
        if inherits:
            self._view.rules[projects] = READ
        for pattern in caches + (IN_HOME if inherits else []):
            for name, persons in in_home(pattern):
                # What cannot be linked is downloaded again, or missed with the tool's own message.
                with ExitStack() as stack, suppress(OSError):
                    sources = []
                    if inherits and _is_filled(f"{projects}/{name}"):
                        folder = stack.enter_context(Folder.at(projects, name, make=False))
                        sources.append((folder, f"{projects}/{name}"))
                    is_lent = pattern in caches and not matches(self._policy.forbidden.reads, persons)
                    if is_lent and persons.is_dir():
                        folder = stack.enter_context(Folder.at(persons))
                        sources.append((folder, str(self._shown_aside(persons))))
                    if sources and (wildcards := wildcards_of(pattern)):
                        _link_missing(sources, stack.enter_context(Folder.at(self.folder, name)), wildcards)
                    elif sources and not os.path.lexists(self.folder / name):
                        self._link(name, projects / name)


def _is_filled(folder: str) -> bool:
    """Whether a command has downloaded something there. A mount leaves an empty folder behind."""
    return not os.path.islink(folder) and bool(entries_of(folder))


def _link_missing(sources: list[tuple[Folder, str]], target: Folder, wildcards: list[str]) -> None:
    """Gives `target` a link to each match that it lacks, in real folders that can take more.

    Each source is a folder, and the path by which a command knows it.
    """
    wildcard, deeper = wildcards[0], wildcards[1:]
    present = set()
    for entry in target.entries():
        if entry.is_symlink() and not (entry.is_file() or entry.is_dir()):
            target.remove(entry.name)  # The person has cleaned their cache.
        else:
            present.add(entry.name)
    below: dict[str, list[tuple[Folder, str]]] = {}
    for source, shown in sources:
        for entry in source.entries():
            if entry.is_symlink() or not fnmatchcase(entry.name, wildcard):
                continue
            if entry.is_dir() and (deeper or wildcard == "**"):
                below.setdefault(entry.name, []).append((source, f"{shown}/{entry.name}"))
            elif not deeper and entry.name not in present and _lend(source, entry, shown, target):
                present.add(entry.name)
    for name, parents in below.items():
        with ExitStack() as stack, suppress(OSError):
            inner = [(stack.enter_context(each.enter(name, make=False)), shown) for each, shown in parents]
            _link_missing(inner, stack.enter_context(target.enter(name)), deeper or wildcards)


def _lend(source: Folder, entry: os.DirEntry[str], shown: str, target: Folder) -> bool:
    """Returns whether the entry was worth lending."""
    if entry.name.endswith(_LOCKS) or (entry.is_dir() and not _is_filled(f"{shown}/{entry.name}")):
        return False
    if entry.is_file() and _CHANGED_IN_PLACE.search(entry.name):
        target.write(entry.name, source.read(entry.name))
    else:
        target.link(entry.name, f"{shown}/{entry.name}")
    return True


def _folder_for(tree: Path) -> Path:
    """The folder of a tree's HOMEs. Making one removes those whose trees are gone."""
    top = real(home_folder()) / "sandbox"
    folder = top / _name_for(tree)
    if not (folder / "tree").exists():
        for entry in entries_of(top):
            with suppress(OSError):
                if entry.name != _name_for(Path(os.fsdecode(Path(entry, "tree").read_bytes()))):
                    remove(Path(entry))
        top.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        draft = folder / os.urandom(4).hex()
        draft.write_bytes(os.fsencode(tree))
        draft.replace(folder / "tree")
    return folder


def _name_for(tree: Path) -> str:
    """A later tree at the same path gets another name, since git writes its `.git` file anew."""
    link = tree / ".git"
    return short_name(f"{tree} {link.stat().st_mtime_ns if link.is_file() else link.exists()}")
