"""The private HOME of a confined command, where its tools keep their state and caches.

A task's tree has three, which last as long as it does: one for readers, one for the implementer, and one for
the project's own commands. Each starts with links to the packages that the person has downloaded, which it
can read but not change. A role's also has links to what the project's commands have downloaded.
"""

import os
import shutil
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from rolemux.config.disk import home_folder
from rolemux.process.locks import FileLock
from rolemux.sandbox import keys, tool_settings
from rolemux.sandbox.policy import (
    READ,
    WRITE,
    Policy,
    Rule,
    entries_of,
    make_way,
    put_link,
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
_LOCKS = ("*.lock", "*.lck", "*.lastUpdated", "*.partial")
_CHANGED_IN_PLACE = (
    "_remote.repositories",
    "*.properties",
    "maven-metadata*",
    "*-SNAPSHOT*",
    "list",
    "db.db",
)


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

    def fill(self, toolchains: dict[str, Path], settings: dict[str, str], manifests: set[str]) -> None:
        """`toolchains` and `settings` go by their names in HOME. `manifests` are the project's."""
        self._homes.mkdir(exist_ok=True)
        with FileLock(self._homes / "lock"):
            self._start()
            for name, path in toolchains.items():
                self._place(name, path)
            for name in {*tool_settings.NAMES, *keys.PACKAGE_CREDENTIALS} - set(settings):
                if os.path.lexists(self.folder / name):
                    remove(make_way(self.folder, name))
            for name, text in settings.items():
                self._write(name, text)
            if self._policy.rights.package_credentials:
                self._lend_credentials()
            self._link_downloads(manifests)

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

    def _place(self, name: str, path: Path) -> None:
        """Makes a path that is in view appear under `name`, unless a mount already does."""
        if not (self.is_mounted and path == Path.home() / name):
            put_link(make_way(self.folder, name), path)

    def _write(self, name: str, text: str) -> None:
        draft = self._homes / "draft"
        draft.write_bytes(os.fsencode(text))
        file = make_way(self.folder, name)
        if file.is_dir():
            remove(file)
        draft.replace(file)

    def _lend_credentials(self) -> None:
        for pattern in keys.PACKAGE_CREDENTIALS:
            for name, file in in_home(pattern):
                if os.path.exists(file):
                    put_link(make_way(self.folder, name), self._shown_aside(file))

    def _shown_aside(self, path: Path) -> Path:
        """Shows a path of the person's under another name, since the private HOME may have taken its own."""
        aside = self._homes / "person" / short_name(path)
        put_link(make_way(self._homes, aside.relative_to(self._homes)), real(path))
        if self._policy.sandbox.kind == "bubblewrap" and not self._view.is_shown(aside):
            self._view.rules[aside] = Rule("read", str(real(path)))
        else:
            self._view.show(real(path))
        return aside

    def _link_downloads(self, manifests: set[str]) -> None:
        caches = [pattern for manifest in sorted(manifests) for pattern in _PACKAGE_CACHES[manifest].split()]
        projects = self._homes / "project"
        is_a_roles = self.folder != projects and projects.is_dir()
        if is_a_roles:
            self._view.rules[projects] = READ
        for pattern in caches + [each for each in IN_HOME if is_a_roles]:
            for name, folder in in_home(pattern):
                sources = []
                if is_a_roles and _is_filled(projects / name):
                    sources.append((str(projects / name), str(projects / name)))
                if pattern in caches and folder.is_dir():
                    sources.append((str(folder), str(self._shown_aside(folder))))
                if sources:
                    self._link(name, sources, wildcards_of(pattern))

    def _link(self, name: str, sources: list[tuple[str, str]], wildcards: list[str]) -> None:
        if wildcards:
            _link_missing(sources, str(make_way(self.folder, f"{name}/entry").parent), wildcards)
        elif not os.path.lexists(link := make_way(self.folder, name)):
            link.symlink_to(sources[0][1])


def _is_filled(folder: Path) -> bool:
    """Whether a command has downloaded something there. A mount leaves an empty folder behind."""
    return real(folder) == folder and bool(entries_of(folder))


def _link_missing(sources: list[tuple[str, str]], target: str, wildcards: list[str]) -> None:
    """Gives the folder `target` a link to each match that it lacks, in real folders that can take more.

    Each source is a folder, and the name by which a command knows it. No link in one is followed.
    """
    wildcard, deeper = wildcards[0], wildcards[1:]
    present = {entry.name: entry for entry in entries_of(target)}
    folders: dict[str, list[tuple[str, str]]] = {}
    offered = set()
    for folder, shown in sources:
        for entry in entries_of(folder):
            if entry.is_symlink() or not (wildcard == "**" or fnmatchcase(entry.name, wildcard)):
                continue
            if entry.is_dir() and (deeper or wildcard == "**"):
                folders.setdefault(entry.name, []).append((entry.path, f"{shown}/{entry.name}"))
            elif entry.name not in present and entry.name not in offered and not deeper:
                _lend(entry, f"{shown}/{entry.name}", f"{target}/{entry.name}")
            offered.add(entry.name)
    for name, entry in present.items():
        if entry.is_symlink() and (name in folders or not os.path.exists(entry)):
            os.unlink(entry)
    for name, below in folders.items():
        with suppress(FileExistsError):
            os.mkdir(f"{target}/{name}")
        if not os.path.islink(f"{target}/{name}") and os.path.isdir(f"{target}/{name}"):
            _link_missing(below, f"{target}/{name}", deeper or wildcards)


def _lend(entry: os.DirEntry[str], shown: str, target: str) -> None:
    if any(fnmatchcase(entry.name, pattern) for pattern in _LOCKS):
        return
    with suppress(OSError):
        if entry.is_file() and any(fnmatchcase(entry.name, pattern) for pattern in _CHANGED_IN_PLACE):
            with open(entry, "rb") as original, open(target, "xb") as copy:
                shutil.copyfileobj(original, copy)
        elif not entry.is_dir() or entries_of(entry.path):
            os.symlink(shown, target)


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
