"""Keeps a package of the project current where an installer has copied it instead of linking to it."""

import filecmp
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rolemux.gitstore.listing import own_files
from rolemux.tree.borrowable import header_of, is_within
from rolemux.tree.siblings import installed_project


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


def renew_node_copies(node_modules: Path, tree: Path) -> None:
    """Brings what pnpm or Yarn copied from a `file:` path in line with the tree.

    A link would not do, since Node looks for a package's own dependencies beside its real place.
    """
    for copy, source in (*_copied_by_pnpm(node_modules, tree), *_copied_by_yarn(node_modules)):
        is_real = copy.resolve() == copy and copy.is_dir() and copy.is_relative_to(node_modules)
        if is_real and source.resolve() == source and source.is_dir() and source.is_relative_to(tree):
            _renew(copy, source)


def _copied_by_pnpm(node_modules: Path, tree: Path) -> Iterator[tuple[Path, Path]]:
    entries = list(node_modules.glob(".pnpm/*@file+*"))
    if not entries:
        return
    for manifest in own_files(tree, ":(glob)**/package.json"):
        name = str(_read_package(tree / manifest).get("name"))
        for entry in entries:
            if entry.name.startswith(f"{name.replace('/', '+')}@"):
                yield entry / "node_modules" / name, (tree / manifest).parent


def _copied_by_yarn(node_modules: Path) -> Iterator[tuple[Path, Path]]:
    text = header_of(node_modules.with_name("package.json"), -1)
    for name, path in re.findall(r'"([\w@./-]+)"\s*:\s*"file:([^"\0]+)"', text):
        yield node_modules / name, Path(os.path.normpath(node_modules.parent / path))


def _read_package(manifest: Path) -> dict[str, Any]:
    try:
        package = json.loads(header_of(manifest, -1))
    except ValueError:
        return {}
    return package if isinstance(package, dict) else {}


def _renew(copy: Path, source: Path) -> None:
    current = _files_of(source)
    for path in _files_of(copy):
        if path in current and filecmp.cmp(source / path, copy / path, shallow=False):
            current.remove(path)
        else:
            (copy / path).unlink(missing_ok=True)
    for path in current:
        if (copy / path).resolve() == copy / path:
            with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
                (copy / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source / path, copy / path)


def _files_of(package: Path) -> set[Path]:
    """Its regular files, apart from its dependencies and hidden files, relative to it."""
    files = set()
    for folder, folders, names in os.walk(package):
        folders[:] = [name for name in folders if name != "node_modules" and not name.startswith(".")]
        for file in (Path(folder, name) for name in names if not name.startswith(".")):
            if file.is_file() and not file.is_symlink():
                files.add(file.relative_to(package))
    return files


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
