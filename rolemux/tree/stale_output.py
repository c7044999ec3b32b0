"""Removes from a worktree the output that no longer matches its sources, so that no check passes on it."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from rolemux.gitstore.ignored import edited_files, own_files, tracked_files
from rolemux.process.worktree_mark import borrowing_of
from rolemux.tree.borrowable import EXTENSION_MODULE, MADE_BY_AN_INSTALL, header_of, is_within
from rolemux.tree.copying import copied_files, entries_of, remove_copies
from rolemux.tree.siblings import installed_project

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


def link_installed_copies(environment: Path, checkout: Path, tree: Path) -> None:
    """Replaces what a plain `pip install .` copied into an environment by links to the tree's own code."""
    for record in environment.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        project, about = installed_project(record), header_of(record)
        is_copy = '"dir_info"' in about and not re.search(r'"editable": *true', about)
        if project is None or not is_copy or record.resolve() != record:
            continue
        if project.is_relative_to(checkout) and not project.is_relative_to(tree):
            project = tree / project.relative_to(checkout)
        if project.is_relative_to(tree):
            for module in _modules_in(record.with_name("RECORD")):
                _link_to_its_source(record.parent.parent, module, project)


def _modules_in(record: Path) -> set[str]:
    """The outermost packages and modules that a distribution installed. Others may share a namespace."""
    files = re.findall(r"^(?:\w+/)*\w+\.py(?=,)", header_of(record, -1), re.MULTILINE)
    modules = {file.removesuffix("/__init__.py") for file in files}
    return {module for module in modules if not is_within(os.path.dirname(module), modules)}


def _link_to_its_source(packages: Path, module: str, project: Path) -> None:
    """One whose source is not found goes, so that a check fails instead of testing the old copy."""
    installed = packages / module
    if installed.is_symlink() or installed.resolve() != installed or not installed.parent.is_dir():
        return
    if installed.is_dir():
        shutil.rmtree(installed)
    installed.unlink(missing_ok=True)
    for folder in ("src", ".", "lib", "python"):
        if (project / folder / module).exists():
            installed.symlink_to(project / folder / module)
            return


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
