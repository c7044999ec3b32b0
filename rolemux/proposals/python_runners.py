"""The test commands that tox, nox, Poe, Hatch and PDM run, read from their settings.

tox, nox and Hatch download environments of their own, which a check may not do. So a proposal takes the
command, and runs it in the project's environment.
"""

import ast
import configparser
import re
import shlex
import warnings
from collections.abc import Iterator
from typing import Any

from rolemux.proposals.mentions import Mention
from rolemux.proposals.project import Folder, table

_REWRITES = {
    r"\{posargs:?((?:[^{}]|\{[^{}]*\})*)\}|\{args:?([^{}]*)\}": r"\1\2",
    r"\{env:\w+:([^{}]*)\}": r"\1",
    r"\{/\}": "/",
    r"\{env_?python\}": "python",
    r"\{(toxinidir|tox_root|env_?bin_?dir)\}/": "",
    r"\{[^{}]*\}": "$UNKNOWN",
    # A runner would have installed the package. This way finds it in the tree.
    r"^py\.?test\b": "python -m pytest",
}


def behind_runners(folder: Folder, mentions: list[Mention]) -> Iterator[Mention]:
    """The commands of each runner that CI or the guide uses in this folder."""
    readers = {"tox": _of_tox, "nox": _of_nox, "poe": _of_poe, "hatch": _of_hatch, "pdm run": _of_pdm}
    for runner, read in readers.items():
        using = re.compile(rf"(^| ){runner}( |$)")
        users = [each for each in mentions if each.folder == folder.path and using.search(each.command)]
        for command in read(folder) if users else ():
            for pattern, value in _REWRITES.items():
                command = re.sub(pattern, value, command)
            if command.isprintable() and not re.search(r"[;&|<>`]", command):
                yield Mention(" ".join(command.split()), folder.path, users[0].source)


def _of_tox(folder: Folder) -> Iterator[str]:
    for settings in (folder.data("tox.toml"), _tool(folder, "tox")):
        environment = table(settings, "env_run_base")
        commands = environment.get("commands")
        if isinstance(commands, list) and "change_dir" not in environment:
            yield from (" ".join(_words(command)) for command in commands)
    for text in (
        folder.text("tox.ini"),
        _tool(folder, "tox").get("legacy_tox_ini"),
        folder.text("setup.cfg"),
    ):
        ini = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            ini.read_string(str(text or ""))
        except configparser.Error:
            continue
        if not (ini.has_option("testenv", "changedir") or ini.has_option("testenv", "change_dir")):
            yield from ini.get("testenv", "commands", fallback="").replace("\\\n", " ").splitlines()


def _words(command: object) -> Iterator[str]:
    """Those of a command in tox's TOML, where a table stands for the person's arguments or their default."""
    for word in command if isinstance(command, list) else ():
        if isinstance(word, str):
            yield shlex.quote(word) if " " in word else word
        elif table(word).get("replace") == "posargs":
            yield from _words(word.get("default"))
        else:
            yield "$UNKNOWN"


def _of_nox(folder: Folder) -> Iterator[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(folder.text("noxfile.py"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    for session in module.body:
        if not (isinstance(session, ast.FunctionDef) and re.match("(py|unit_?)?test|unit$", session.name)):
            continue
        for call in ast.walk(session):
            if (
                isinstance(call, ast.Call)
                and isinstance(call.func, ast.Attribute)
                and call.func.attr == "run"
            ):
                yield " ".join(map(_argument, call.args))


def _argument(node: ast.expr) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return shlex.quote(node.value)
    return "" if ast.unparse(node) == "*session.posargs" else "$UNKNOWN"


def _of_poe(folder: Folder) -> Iterator[str]:
    return _test_script(table(_tool(folder, "poe"), "tasks"))


def _of_pdm(folder: Folder) -> Iterator[str]:
    return _test_script(table(_tool(folder, "pdm"), "scripts"))


def _of_hatch(folder: Folder) -> Iterator[str]:
    for settings in (folder.data("hatch.toml"), _tool(folder, "hatch")):
        for environment in table(settings, "envs").values():
            yield from _test_script(table(environment, "scripts"))


def _test_script(scripts: dict[str, Any]) -> Iterator[str]:
    for name in ("test", "tests"):
        script = table(scripts, name).get("cmd", scripts.get(name))
        if isinstance(script, str):
            yield script


def _tool(folder: Folder, name: str) -> dict[str, Any]:
    return table(folder.data("pyproject.toml"), "tool", name)
