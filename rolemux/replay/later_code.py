"""Finds the installed copies of a project, which may hold the very changes that a replay asks for."""

import os
import re
from pathlib import Path, PurePosixPath

from msgspec import Struct

from rolemux.config.disk import replace_bytes
from rolemux.gitstore.listing import tracked_files
from rolemux.process.worktree_mark import Copy, borrowing_of
from rolemux.sandbox.policy import real, remove
from rolemux.sandbox.toolchains import IN_HOME, in_home, own_python
from rolemux.tree.borrowable import MADE_BY_AN_INSTALL, header_of

_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(_*tests?_*|spec|fixtures?|examples?|docs?|vendor|_vendor|node_modules)/"
)
_NOT_A_MODULE = re.compile(r"setup|conftest|noxfile|tests?(_.*)?|__\w+__")
_CODE = (".py", ".pyc", ".js", ".mjs", ".cjs", ".ts", ".map", ".rb", ".go", ".rs", ".class", ".jar")
_NAME_IN = {
    "package.json": r'"name"\s*:\s*"([\w@./-]+)"',
    "Cargo.toml": r'(?ms)^\[package\].*?^name\s*=\s*"([\w-]+)"',
    "go.mod": r"(?m)^module\s+([\w./~-]+)",
}
# Below a prefix such as /usr, the folders that hold installed packages.
_LIBRARIES = (
    "lib*/python*/*-packages",
    "python*/*-packages",
    "lib/node_modules",
    "share/nodejs",
    "lib/ruby/gems/*/gems",
    "lib/gems/*/gems",
    "gems",
)
_CACHES = {
    ".cargo/registry": ("src/*/{}-[0-9]*", "cache/*/{}-[0-9]*"),
    "go/pkg/mod": ("{}@*", "cache/download/{}/@v"),
}


class Package(Struct, frozen=True):
    """Something that the project publishes."""

    name: str
    source: str
    """Its folder or file in the repository."""
    is_python: bool = False

    @property
    def installed_name(self) -> str:
        return PurePosixPath(self.source).name if self.is_python else self.name


def packages_of(root: Path) -> list[Package]:
    """The project's Python modules, Node packages, crates, Go modules and gems."""
    packages = []
    files = [file for file in tracked_files(root) if not _NOT_THE_PRODUCT.search(file)]
    python_packages = {os.path.dirname(file) for file in files if file.endswith("/__init__.py")}
    for file in files:
        folder, name = os.path.split(file)
        if name == "__init__.py" and folder and os.path.dirname(folder) not in python_packages:
            packages.append(Package(os.path.basename(folder), folder, is_python=True))
        elif name.endswith(".py") and folder in ("", "src") and not _NOT_A_MODULE.fullmatch(name[:-3]):
            packages.append(Package(name[:-3], file, is_python=True))
        elif name.endswith(".gemspec"):
            packages.append(Package(name.removesuffix(".gemspec"), folder))
        elif name in _NAME_IN and (found := re.search(_NAME_IN[name], header_of(root / file, -1))):
            packages.append(Package(found[1], folder))
    return [each for each in packages if re.fullmatch(r"@?\w[\w.~-]*(/\w[\w.~-]*)*", each.name)]


def strip_borrowed_copies(tree: Path, packages: list[Package]) -> None:
    """Takes the project's own code out of what a tree has borrowed.

    A test runner may depend on the project, so an installed copy becomes a link to the tree's files.
    """
    by_name = {package.installed_name: package for package in packages}
    for path, copy in borrowing_of(tree).copies.items():
        if _may_be_built_from_today(path, copy):
            remove(tree / path)
        if (tree / path).is_symlink():
            continue
        for folder, folders, files in os.walk(tree / path):
            for name in (*folders, *files):
                if copy.kind == "included" and name.endswith(_CODE) and name in files:
                    remove(Path(folder, name))
                else:
                    _strip(tree, Path(folder, name), by_name)


def _may_be_built_from_today(path: str, copy: Copy) -> bool:
    """Generated code whose sources are known was borrowed only if the tree has the same sources."""
    if copy.kind == "generated":
        return not copy.sources and not MADE_BY_AN_INSTALL.fullmatch(os.path.basename(path))
    return copy.kind in ("environments", "configured", "build")


def _strip(tree: Path, path: Path, by_name: dict[str, Package]) -> None:
    name, holder = path.name, path.parent
    if holder.name.startswith("@"):
        name, holder = f"{holder.name}/{name}", holder.parent
    is_gem = holder.name == "gems" and re.sub(r"-\d.*", "", name) in by_name
    is_bytecode = holder.name == "__pycache__" and f"{name.partition('.')[0]}.py" in by_name
    if holder.name in ("node_modules", "site-packages", "_vendor", "vendored") and name in by_name:
        if not path.is_symlink() or not real(path).is_relative_to(tree):
            remove(path)
            path.symlink_to(tree / by_name[name].source)
    elif is_gem or is_bytecode:
        remove(path)
    elif name in ("METADATA", "PKG-INFO") and path.is_file() and not path.is_symlink():
        # After its headers, a package's description is today's README.
        replace_bytes(path, path.read_bytes().partition(b"\n\n")[0] + b"\n", durable=False)


def installed_copies(packages: list[Package]) -> list[Path]:
    """The copies in this machine's toolchains and package caches, all of which commands can read."""
    copies: list[Path] = []
    libraries = {library for prefix in _prefixes() for each in _LIBRARIES for library in prefix.glob(each)}
    for variable in ("PYTHONPATH", "NODE_PATH"):
        libraries.update(map(Path, filter(os.path.isabs, os.environ.get(variable, "").split(os.pathsep))))
    for package in packages:
        name = package.installed_name
        patterns = [name, f"{package.name}-[0-9]*", f"*/_vendor/{name}", f"__pycache__/{package.name}.*"]
        if not package.is_python:
            patterns += [f"*/node_modules/{name}", f"@*/*/node_modules/{name}"]
        for library in libraries:
            copies += [copy for pattern in patterns for copy in library.glob(pattern)]
        # Go's cache spells a capital as `!` and the small letter.
        escaped = re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", name)
        for cache, places in _CACHES.items():
            for _, folder in in_home(cache):
                copies += [copy for place in places for copy in folder.glob(place.format(escaped))]
    return sorted(set(map(real, copies)))


def _prefixes() -> set[Path]:
    """The folders in which toolchains are installed, and each version under a version manager."""
    prefixes = {Path("/usr"), Path("/usr/local"), Path("/var"), own_python().parent.parent}
    for entry in filter(os.path.isabs, os.environ.get("PATH", "").split(os.pathsep)):
        prefixes.add(real(entry).parent)
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "GEM_HOME", "PYENV_ROOT"):
        if os.path.isabs(os.environ.get(variable, "")):
            prefixes.add(Path(os.environ[variable]))
    for pattern in IN_HOME:
        for _, folder in in_home(pattern):
            prefixes.update([folder, *folder.glob("*/"), *folder.glob("*/*/")])
    return prefixes
