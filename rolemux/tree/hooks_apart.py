"""Leads the hooks of a commit in a scratch tree to that tree's files, and away from the checkout's."""

import os
import shutil
import tempfile
from collections.abc import Container
from pathlib import Path

from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_worktrees import hooks_folder
from rolemux.process.worktree_env import for_commands


def hook_variables(tree: Path) -> dict[str, str]:
    """Without these, an active environment's editable install would have a hook import the checkout."""
    turned = for_commands(os.environ, tree)
    return {
        name: value for name, value in turned.items() if value != os.environ.get(name) and name[:4] != "GIT_"
    }


def hooks_moved_into(tree: Path, checkout: Repository, changed: Container[str]) -> Path:
    """The folder of hooks for `tree`. One within the checkout is copied to the same place there.

    Such a hook often finds the project's scripts from its own path. The `changed` files stay as they are.
    """
    hooks, root = hooks_folder(checkout).resolve(), checkout.root
    if hooks == root / ".git" / "hooks":
        return _in_place_of_gits_own(hooks, root, tree)
    if not hooks.is_relative_to(root) or hooks.is_relative_to(checkout.common_dir) or hooks == root:
        return hooks
    # Husky's hooks call the scripts in the folder above.
    top = hooks.parent if hooks.name == "_" and hooks.parent != root else hooks
    for file in top.rglob("*"):
        path = file.relative_to(root)
        copy = tree / path
        if str(path) in changed or not file.is_file() or copy.resolve() != copy:
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copy(file, copy)
    return tree / hooks.relative_to(root)


def _in_place_of_gits_own(hooks: Path, root: Path, tree: Path) -> Path:
    """A worktree's `.git` is a file, so an ignored folder beside it stands in."""
    folder = Path(tempfile.mkdtemp(prefix=".git-", dir=tree))
    (folder / ".gitignore").write_text("*\n")
    copies = folder / hooks.name
    shutil.copytree(hooks, copies, symlinks=True, ignore=shutil.ignore_patterns("*.sample"))
    for link in [each for each in copies.rglob("*") if each.is_symlink()]:
        target = (hooks / link.relative_to(copies)).resolve()
        twin = tree / target.relative_to(root) if target.is_relative_to(root) else target
        link.unlink()
        link.symlink_to(twin if os.path.exists(twin) else target)
    return copies
