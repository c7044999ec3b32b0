"""The environment of a command in a task's worktree, with the ways back to the person's checkout turned."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from rolemux.process.worktree_mark import mark_of

PYTHON_HOOK = str(Path(__file__).with_name("python_hook"))
_OWN_ENVIRONMENTS = (".venv", "venv")
_NOT_TURNED = ("HOME", "ROLEMUX_CHECKOUT", "ROLEMUX_CONFIG")
# Each names a folder outside the worktree, where output of other sources could pass for its own.
_SHARED_OUTPUT = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "PYTHONPYCACHEPREFIX")


def with_python_hook(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """For any program, a provider's too: nothing here lets the worktree's files choose what runs."""
    if (mark := mark_of(folder)) is None:
        return dict(env)
    python_path = [PYTHON_HOOK, *filter(None, env.get("PYTHONPATH", "").split(os.pathsep))]
    return {
        **env,
        "PYTHONPATH": os.pathsep.join(dict.fromkeys(python_path)),
        "ROLEMUX_CHECKOUT": mark.checkout,
        "ROLEMUX_WORKTREE": str(folder),
    }


def for_commands(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """For the project's own commands, which are to find the worktree's programs and environment."""
    if (mark := mark_of(folder)) is None:
        return dict(env)
    checkout = Path(mark.checkout)
    turned = {name: value for name, value in env.items() if name not in _SHARED_OUTPUT}
    for name, value in turned.items():
        if name not in _NOT_TURNED:
            turned[name] = _turned(value, checkout, folder, is_searched=name.endswith("PATH"))
    if own := own_environment(folder):
        turned |= {"VIRTUAL_ENV": str(own), "PATH": f"{own}/bin{os.pathsep}{turned.get('PATH', os.defpath)}"}
    return with_python_hook(turned, folder)


def for_checks(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """With `CI` set, which tells a test runner to run once and to ask nothing."""
    return for_commands(env, folder) | {"CI": env.get("CI") or "true"}


def own_environment(worktree: Path) -> Path | None:
    return next((worktree / name for name in _OWN_ENVIRONMENTS if is_environment(worktree / name)), None)


def is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def is_installed(path: Path, checkout: Path) -> bool:
    """Whether a path of the checkout lies among its installed packages or in its git directory."""
    folders = (each for each in (path, *path.parents) if checkout in each.parents)
    return any(each.name in ("node_modules", ".git") or is_environment(each) for each in folders)


def for_set_up(env: Mapping[str, str], worktree: Path, programs: Path) -> dict[str, str]:
    """Without the person's Python environment, which `pip install -e .` would point at the worktree.

    Its other programs, such as `uv`, stay on the PATH, through the empty folder `programs`.
    """
    path = [str(worktree / name / "bin") for name in _OWN_ENVIRONMENTS]
    for entry in env.get("PATH", os.defpath).split(os.pathsep):
        if not os.path.exists(Path(entry).parent / "pyvenv.cfg"):
            path.append(entry)
            continue
        path.append(str(programs))
        for program in Path(entry).glob("*"):
            _lend(program, programs / program.name)
    active = ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "UV_PROJECT_ENVIRONMENT")
    kept = {name: value for name, value in env.items() if name not in active}
    return for_commands(kept | {"PATH": os.pathsep.join(path), "PIP_REQUIRE_VIRTUALENV": "1"}, worktree)


def _lend(program: Path, script: Path) -> None:
    """By a script, since an environment that was made through a link would depend on that link."""
    if re.fullmatch(r"pip[\d.]*", program.name) or script.exists() or not os.access(program, os.X_OK):
        return
    if program.name.startswith("python") and program.resolve().parent == program.parent.resolve():
        return  # A copy of Python, unlike a link to it, always runs in its environment.
    script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(os.path.realpath(program))} "$@"\n'))
    script.chmod(0o755)


def _turned(value: str, checkout: Path, worktree: Path, *, is_searched: bool) -> str:
    """A list of paths, with the worktree's in place of those of the checkout that it has too.

    Where code `is_searched` for, so are the others, or a command would find the checkout's build output.
    """
    if checkout.name not in value:
        return value
    parts = []
    for part in value.split(os.pathsep):
        path = Path(os.path.realpath(part)) if os.path.isabs(part) else Path(part)
        if path.is_relative_to(checkout) and not path.is_relative_to(worktree):
            twin = worktree / path.relative_to(checkout)
            must_turn = is_searched and checkout != Path.home() and not is_installed(path, checkout)
            if must_turn or os.path.exists(twin):
                part = str(twin)
        parts.append(part)
    return os.pathsep.join(parts)
