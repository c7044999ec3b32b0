"""Removes from a worktree the output that no longer matches its sources, so that no check passes on it."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from rolemux.gitstore.listing import edited_files, own_files, tracked_files
from rolemux.process.worktree_mark import borrowing_of
from rolemux.tree.borrowable import EXTENSION_MODULE, MADE_BY_AN_INSTALL, header_of, is_generated_code
from rolemux.tree.copying import copied_files, entries_of, remove_copies, version_of
from rolemux.tree.installed_copies import renew_node_copies

_NATIVE = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90", ".cu")
_DEFINITION = re.compile(
    r"\.(proto|thrift|fbs|capnp|avsc|graphql|gql|prisma|g4|y|l|peg|pegjs|ui|qrc|xsd|wsdl)$"
    r"|(openapi|swagger)[^/]*\.(json|ya?ml)$"
)
_HEADERS_READ = 20


def drop_stale_output(tree: Path) -> None:
    """To be called before each check. What it removes, a check or a generator has to make again."""
    _drop_bytecode(tree)
    for path, copy in borrowing_of(tree).copies.items():
        if not _has_sources(tree, copy.sources):
            remove_copies(tree / path, copied_files(tree, path))
        if os.path.basename(path) == "node_modules":
            renew_node_copies(tree / path, tree)


def code_of_unknown_sources(tree: Path) -> list[str]:
    """The borrowed generated code that nothing has made again, and that any change may have outdated."""
    paths = []
    for path, copy in borrowing_of(tree).copies.items():
        if copy.sources or MADE_BY_AN_INSTALL.fullmatch(os.path.basename(path)):
            continue
        if is_generated_code(tree, path, copy.kind) and _is_as_copied(tree, path):
            paths.append(path)
    return sorted(paths)


def _is_as_copied(tree: Path, path: str) -> bool:
    """Whether any of its files is."""
    for inner, (_, version) in copied_files(tree, path).items():
        file = tree / path / inner
        if os.path.lexists(file) and version_of(file.lstat()) == version:
            return True
    return False


def fresh_code(checkout: Path, tree: Path, paths: Sequence[str]) -> dict[str, dict[str, str]]:
    """Those of the checkout's generated `paths` that suit the tree, each with the digests of its sources."""
    if not paths:
        return {}
    tracked, edited = tracked_files(checkout), set(edited_files(checkout))
    digest = cache(_digest)
    fresh = {}
    for path in paths:
        files = _some_files_of(checkout / path)
        sources = _sources_of(checkout, path, files, tracked)
        if any(digest(checkout / source) != digest(tree / source) for source in sources):
            continue
        made = max(map(_modified, files), default=0)
        if all(_modified(checkout / source) <= made for source in edited.intersection(sources)):
            fresh[path] = {source: digest(checkout / source) for source in sources}
    return fresh


def _has_sources(tree: Path, digests: Mapping[str, str]) -> bool:
    return all(_digest(tree / source) == digest for source, digest in digests.items())


def _some_files_of(generated: Path) -> list[Path]:
    if not generated.is_dir():
        return [generated]
    return sorted(file for file in generated.rglob("*.*") if file.suffix != ".pyc")[:_HEADERS_READ]


def _sources_of(checkout: Path, path: str, files: Sequence[Path], tracked: Sequence[str]) -> list[str]:
    """The files that generated code may have been made from.

    Those are the files that its header names, and its namesakes. Failing that, they are all definitions of
    interfaces and grammars. For a compiled module they are all native code.
    """
    if MADE_BY_AN_INSTALL.fullmatch(os.path.basename(path)):
        return []
    named, namesake = _named_by(files), f"{os.path.splitext(path)[0]}."
    sources = [file for file in tracked if os.path.basename(file) in named or file.startswith(namesake)]
    if any(EXTENSION_MODULE.fullmatch(file.name) for file in files):
        sources += [file for file in tracked if file.endswith(_NATIVE)]
    if not sources or (checkout / path).is_dir():
        sources += filter(_DEFINITION.search, tracked)
    return sources


def _modified(file: Path) -> int:
    return file.stat().st_mtime_ns if os.path.exists(file) else 0


def _named_by(files: Sequence[Path]) -> set[str]:
    """The names of files in the comments with which these begin."""
    names = set()
    for file in files:
        for line in header_of(file).splitlines():
            if line.lstrip().startswith(("# ", "//", "/*", "*", '"""')):
                names.update(re.findall(r"[\w-]+(?:\.\w+)+", line))
    return names - {"README.md", "LICENSE.md", "LICENSE.txt", *(file.name for file in files)}


def _drop_bytecode(tree: Path) -> None:
    """Python trusts bytecode whose source has the same length, and the same time to the second."""
    for folder in set(map(os.path.dirname, own_files(tree, "*.py"))):
        bytecode = tree / folder / "__pycache__"
        compiled = entries_of(bytecode)
        if not compiled or bytecode.resolve() != bytecode:
            continue
        changed = {name: found.st_ctime_ns for name, found in entries_of(bytecode.parent)}
        for name, found in compiled:
            source = f"{name.partition('.')[0]}.py"
            if name.endswith(".pyc") and changed.get(source, 0) >= found.st_mtime_ns:
                (bytecode / name).unlink(missing_ok=True)


def _digest(file: Path) -> str:
    if not os.path.isfile(file):
        return ""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
