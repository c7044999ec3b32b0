"""Makes a Python that runs for a task import the task's worktree wherever it would import the checkout.

Every Python loads a module of this name at its start, after it has read its editable installs. This one runs
in the project's own interpreter, of any version, so it uses neither RoleMux nor recent syntax.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location

CHECKOUT = os.environ.get("ROLEMUX_CHECKOUT", "")
WORKTREE = os.environ.get("ROLEMUX_WORKTREE", "")


def _in_worktree(path: str) -> str:
    """What is installed in an environment inside the checkout stays where it is."""
    real = os.path.realpath(path)
    if not (real + os.sep).startswith(CHECKOUT + os.sep):
        return path
    folder = real
    while folder != CHECKOUT:
        if os.path.basename(folder) in ("site-packages", "node_modules") or folder in _PREFIXES:
            return path
        folder = os.path.dirname(folder)
    return WORKTREE + real[len(CHECKOUT) :]


class _Finder:
    """Some editable installs add no path, but a finder of their own. This one corrects what those find."""

    @classmethod
    def find_spec(cls, name, path=None, target=None):  # type: ignore[no-untyped-def]
        others = (each for each in list(sys.meta_path) if each is not cls and hasattr(each, "find_spec"))
        spec = None if name in _finding else _first_spec(others, name, path, target)  # type: ignore
        if spec is None:
            return None
        folders = spec.submodule_search_locations
        if not spec.has_location:
            if folders and list(map(_in_worktree, folders)) != list(folders):
                spec.submodule_search_locations = list(map(_in_worktree, folders))
            return spec
        file = _in_worktree(spec.origin)
        if file == spec.origin:
            return spec
        if not os.path.exists(file):
            message = f"{name} is only in your checkout ({spec.origin}), and not in the task's worktree"
            raise ModuleNotFoundError(message, name=name)
        return spec_from_file_location(name, file)


def _first_spec(finders, name, path, target):  # type: ignore[no-untyped-def]
    _finding.add(name)
    try:
        return next(filter(None, (each.find_spec(name, path, target) for each in finders)), None)
    finally:
        _finding.discard(name)


def _run_the_hidden_one() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    spec = PathFinder.find_spec("sitecustomize", [each for each in sys.path if os.path.abspath(each) != here])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


_PREFIXES = {os.path.realpath(each) for each in (sys.prefix, sys.base_prefix)}
_finding = set()  # type: set[str]

_run_the_hidden_one()
if CHECKOUT and WORKTREE:
    sys.path[:] = [_in_worktree(each) if os.path.isabs(each) else each for each in sys.path]
    sys.meta_path.insert(0, _Finder)
