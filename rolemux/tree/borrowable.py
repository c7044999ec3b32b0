"""Chooses which of a checkout's ignored files a worktree borrows.

Only what is recognised is borrowed, since any other ignored file may be data, state or a secret.
"""

import os
import re
from collections.abc import Container, Iterator
from itertools import islice
from pathlib import Path, PurePath

from rolemux.config.disk import read_text
from rolemux.credentials import without_known_keys, without_url_passwords
from rolemux.gitstore.listing import ignored_paths, untracked_matching
from rolemux.gitstore.survey import submodule_links
from rolemux.process.worktree_env import is_environment
from rolemux.process.worktree_mark import Kind

INCLUDE_FILE = ".worktreeinclude"
CACHES = (".cache", ".vite", ".vite-temp", ".tmp")
"""What tools keep inside a folder of dependencies."""

MANIFESTS = """
    package.json pnpm-workspace.yaml Cargo.toml pyproject.toml setup.py Pipfile requirements*.txt go.mod
    go.work Gemfile *.gemspec composer.json pubspec.yaml mix.exs Package.swift CMakeLists.txt
    settings.gradle* pom.xml *.csproj
""".split()  # noqa: SIM905
EXTENSION_MODULE = re.compile(r".*\.(cpython-[\w-]+|abi3)\.so|.*\.node")
MADE_BY_AN_INSTALL = re.compile(
    r"(Cargo|uv|poetry|pdm|Pipfile|Gemfile|composer|yarn|bun|mix|pubspec)\.lock|package-lock\.json"
    r"|pnpm-lock\.yaml|go\.work\.sum|Package\.resolved|install-state\.gz|.*\.egg-info|\.dart_tool"
    r"|_*version_*\.py"
)

_DEPENDENCIES = re.compile(
    r"(.*/)?(node_modules|bower_components|jspm_packages|Pods|Carthage|_opam|__pypackages__|\.eggs|\.pixi"
    r"|vcpkg_installed|lua_modules|vendor/(bundle|cache)|renv/library"
    r"|\.yarn/(cache|unplugged|releases|plugins)|\.pnp\.(c?js|loader\.mjs|data\.json))"
)
# Elsewhere, a folder of such a name may hold anything.
_DEPENDENCIES_BESIDE_A_MANIFEST = ("vendor", "deps", "third_party", "third-party")
# Ignored folders of which only a part is wanted, and where to look for it.
_PARTS = {
    ".direnv": "*",
    ".venvs": "*",
    "venvs": "*",
    "envs": "*",
    ".yarn": "*",
    "renv": "library",
    "build": "*/",
    "out": "build/*/",
}
_CONFIGURED_BY = ("CMakeCache.txt", "meson-private", "workspace-state.json")
# These tools' own test commands build first, and know what is out of date.
_BUILT_BESIDE = {"target": "Cargo.toml", "_build": "mix.exs", ".stack-work": "stack.yaml"}
# Nothing says whether these match the sources, so a check has to build them.
_OUTPUT = ("dist", "build", "out", "target")
_NOT_SEARCHED = re.compile(r"\..*|__pycache__|lib|bin|obj|esm?|cjs|coverage|htmlcov|_?site|te?mp|data")
_GENERATED_FOLDER = re.compile(r"_*(gen|generated|codegen|autogen)_*|.*[_.-]generated", re.IGNORECASE)
_CODE = re.compile(r".*\.(pyi?|[cm]?[jt]sx?|go|rs|c|cc|cpp|h|hpp|java|kt|scala|cs|swift|dart|rb|php|exs?)")
_PART_OF_A_PACKAGE = ("package.json", "py.typed")
_GENERATED_NAME = re.compile(r".*(_pb2(_grpc)?|[._](pb|gen|generated)|\.g|\.freezed)\.\w+")
_GENERATED_HEADER = re.compile(r"(?i)@generated|auto-?generated|generated (by|from|with)|do not edit")
_PRIVATE_NAME = re.compile(r"(?i)secret|credential|passw|settings|(^|[._-])(local|env|keys?)[._-]")
_SECRET_FILE = re.compile(r"\.env(\..*)?|\.envrc|\.npmrc|\.netrc|\.pypirc|pip\.conf")
# Such as `DB_PASSWORD = "…"`, but not a field's own name, as in `password: "password"`.
_ASSIGNED_SECRET = re.compile(
    r"""(?i)(secret|password|(?:api|secret|private)_?key|token)["']?\s*[:=]\s*["'](?![a-z_]*\1["'])[^"'\s]{4}"""
)
_HEADER_BYTES = 1024
_SEARCHED_BYTES = 64 * 1024
_MOST_SEARCHED = 200


def wanted(checkout: Path, *, is_named: bool, may_choose: bool, clean: bool) -> dict[str, Kind]:
    """The paths to borrow, none of them inside another.

    They are what `is_named` in the include file, or else what is recognised, if RoleMux `may_choose`. A
    `clean` tree gets no build output.
    """
    if is_named:
        found = _included(checkout)
    elif not may_choose or checkout == Path.home().resolve():
        found = {}
    else:
        found = _recognised(checkout)
    if clean:
        return {path: kind for path, kind in found.items() if not _is_output(path, kind)}
    return found


def is_generated_code(checkout: Path, path: str, kind: Kind) -> bool:
    """Whether a borrowed path is generated, also if it was the include file that chose it."""
    return kind == "generated" or (kind == "included" and kind_of(checkout, path) == "generated")


def is_within(path: str, folders: Container[str]) -> bool:
    """Whether a relative path is one of `folders`, or lies below one."""
    while path and path not in folders:
        path = os.path.dirname(path)
    return bool(path)


def is_left_out(source: Path, inner: str, kind: Kind) -> bool:
    """Whether the path `inner` of a borrowed folder stays behind, as a cache or as compiled code."""
    folder, name = os.path.split(inner)
    if kind == "generated":
        return name == "__pycache__"
    if kind == "build" and source.name == "target":
        # Cargo puts finished programs straight into a profile's folder, where a check could run an old one.
        is_in_profile = os.path.basename(folder) in ("debug", "release") and inner.count("/") <= 2
        return is_in_profile and name not in ("deps", "build", ".fingerprint")
    if kind == "configured":
        return not inner.startswith(("_deps/", "vcpkg_installed/")) and _is_compiled(source / inner)
    if name == "__pycache__":
        return folder.endswith("site-packages")  # An editable install's bytecode names the checkout.
    return source.name == "node_modules" and inner in CACHES


def may_be_private(source: Path, inner: str, kind: Kind) -> bool:
    """Whether the file `inner` of a recognised folder may hold a secret, or data."""
    name = os.path.basename(inner)
    if _SECRET_FILE.fullmatch(name):
        return True
    if kind != "generated" or not inner or MADE_BY_AN_INSTALL.fullmatch(source.name):
        return False
    if EXTENSION_MODULE.fullmatch(name):
        return False
    if not _CODE.fullmatch(name) and name not in _PART_OF_A_PACKAGE:
        return True
    file = source / inner
    return _holds_a_secret(file) or bool(_PRIVATE_NAME.search(name) and not _says_it_is_generated(file))


def manifests_in(folder: Path) -> list[Path]:
    """The files that make `folder` a package."""
    if not os.path.isdir(folder):
        return []
    manifests: list[Path] = []
    for name in MANIFESTS:
        manifests += folder.glob(name)
    return manifests


def header_of(file: Path, size: int = _HEADER_BYTES) -> str:
    """The start of a regular file, and nothing for anything else."""
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return ""
    with file.open("rb") as stream:
        return stream.read(size).decode("latin-1")


def _recognised(checkout: Path) -> dict[str, Kind]:
    found: dict[str, Kind] = {}
    for path in sorted(_candidates(checkout)):
        if not is_within(path, found) and (kind := kind_of(checkout, path)):
            found[path] = kind
    return found


def _candidates(checkout: Path) -> Iterator[str]:
    """The ignored paths, those of submodules too."""
    submodules = [link.parent for link in submodule_links(checkout) if link.exists()]
    for root in (checkout, *submodules):
        for path in map(root.joinpath, ignored_paths(root)):
            parts = path.glob(_PARTS[path.name]) if path.name in _PARTS and not path.is_symlink() else ()
            for each in (path, *parts):
                yield str(each.relative_to(checkout))


def kind_of(checkout: Path, path: str) -> Kind | None:
    """What an ignored path is recognised as."""
    source = checkout / path
    if source.name == "__pycache__" or not os.path.exists(source):
        return None
    if is_environment(source):
        return "dependencies"
    if source.is_symlink() and source.resolve().name != source.name:
        return None  # The link's name says nothing of what it leads to.
    if _DEPENDENCIES.fullmatch(path):
        return "dependencies"
    if source.name in _DEPENDENCIES_BESIDE_A_MANIFEST and ("/" not in path or manifests_in(source.parent)):
        return "dependencies"
    if source.is_symlink():
        return None
    if source.name in (".tox", ".nox"):
        return "environments"
    if any(os.path.exists(source / name) for name in _CONFIGURED_BY):
        return "configured"
    if source.name in _BUILT_BESIDE and os.path.exists(source.parent / _BUILT_BESIDE[source.name]):
        return "build"
    if any(part in _OUTPUT for part in path.split("/")):
        return None
    if MADE_BY_AN_INSTALL.fullmatch(source.name):
        return "generated"
    is_generated = _holds_generated_code(source) if source.is_dir() else _is_generated(source)
    return "generated" if is_generated else None


def _is_generated(file: Path) -> bool:
    if EXTENSION_MODULE.fullmatch(file.name):
        return True
    if not _CODE.fullmatch(file.name):
        return False
    # A framework's template for private settings says that it is generated, too.
    if _PRIVATE_NAME.search(file.name) and not _GENERATED_NAME.fullmatch(file.name):
        return False
    return _says_it_is_generated(file) and not _holds_a_secret(file)


def _says_it_is_generated(file: Path) -> bool:
    return bool(_GENERATED_NAME.fullmatch(file.name) or _GENERATED_HEADER.search(header_of(file)))


def _holds_generated_code(folder: Path) -> bool:
    """By its name, or because most of the files at its top are generated code."""
    if _GENERATED_FOLDER.fullmatch(folder.name):
        return True
    if _NOT_SEARCHED.fullmatch(folder.name) or not os.access(folder, os.R_OK):
        return False
    with os.scandir(folder) as entries:
        first = list(islice(entries, _MOST_SEARCHED))
    files = [Path(entry) for entry in first if entry.is_file() and entry.name != "__init__.py"]
    return 2 * sum(map(_is_generated, files)) > len(files)


def _holds_a_secret(file: Path) -> bool:
    text = header_of(file, _SEARCHED_BYTES)
    return without_known_keys(without_url_passwords(text)) != text or bool(_ASSIGNED_SECRET.search(text))


def _is_compiled(file: Path) -> bool:
    if file.suffix in (".o", ".a"):
        return True
    is_program = os.access(file, os.X_OK) or ".so" in file.suffixes
    return is_program and "\0" in header_of(file)


def _is_output(path: str, kind: Kind) -> bool:
    return kind == "build" or (kind == "included" and PurePath(path).name in _OUTPUT)


def _included(checkout: Path) -> dict[str, Kind]:
    """What git ignores and the include file matches."""
    lines = [line.rstrip() for line in read_text(checkout / INCLUDE_FILE).splitlines()]
    patterns = [line for line in lines if line and not line.startswith("#")]
    if not patterns:
        return {}
    matched, ignored = set(untracked_matching(checkout, patterns)), set(ignored_paths(checkout))
    found: dict[str, Kind] = {}
    for path in sorted(matched | ignored):
        if is_within(path, matched) and is_within(path, ignored) and not is_within(path, found):
            kind = None if (checkout / path).is_symlink() else kind_of(checkout, path)
            found[path] = kind if kind and kind != "generated" else "included"
    return found
