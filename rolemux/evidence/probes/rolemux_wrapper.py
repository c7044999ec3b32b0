"""Stands on the PATH before cargo, go, node and Python, and alters only a call that runs tests."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

sys.path.append(os.path.dirname(__file__))
import rolemux_order as order

_CARGO_DROPPED = ("-q", "--quiet", "--no-fail-fast", "--nocapture", "--no-capture", "-v", "--verbose")
_CARGO_EVERY_TARGET = ("--all-targets", "--tests")
_CARGO_TARGETS = ("--lib", "--bin", "--bins", "--test", "--doc", "--example", "--examples", "--bench")
_NODE_REPORTING = ("--test-reporter", "--test-reporter-destination")
_NODE_FINDS = re.compile(r"(?!\.\./)(.*/)?(test/.*|test|test-[^/]+|[^/]+[._-]test)\.[cm]?[jt]s")
_GOT_TO_THE_TESTS = re.compile(rb'"Action":"fail"|test result:|could not compile')
_GO_TAKING_A_PATH = ("-coverpkg", "-coverprofile", "-cpuprofile", "-memprofile", "-o", "-outputdir", "-run")


def main(wrapper: str, arguments: list[str]) -> None:
    folder, name = os.path.split(wrapper)
    without_us = os.pathsep.join(each for each in os.environ["PATH"].split(os.pathsep) if each != folder)
    program = shutil.which(name, path=without_us) or sys.exit(f"{name}: not found")
    if os.environ.get("ROLEMUX_WRAPPED") == f"{name} {os.getpid()}":
        os.environ["PATH"] = without_us  # A version manager has led back here.
    os.environ["ROLEMUX_WRAPPED"] = f"{name} {os.getpid()}"
    if order.is_on():
        _probe(name, program, arguments)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [program, *arguments])


def _probe(name: str, program: str, arguments: list[str]) -> None:
    """Exits once it has run tests."""
    words = [each for each in arguments if not each.startswith(("-", "+"))]
    if name == "cargo" and words[:1] in (["test"], ["t"]):
        _cargo_test(program, arguments)
    elif name == "go" and arguments[:1] == ["test"]:
        _go_test(program, arguments[1:])
    elif name == "node" and "--test" in arguments:
        _node_test(program, arguments)
    else:
        searched = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        if order.FOLDER not in searched:  # As after `PYTHONPATH=src pytest`.
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*searched, order.FOLDER]))
        return
    sys.exit(0)


def _run_into_a_report(runner: str, commands: list[list[str]]) -> None:
    """The report stays empty only if the runner died."""
    order.turn_off()
    file, has_failed = Path(order.new_report(runner)), False
    with file.open("a") as report:
        print(file=report, flush=True)
        for command in commands:
            has_failed |= subprocess.run(command, stdout=report, stderr=subprocess.STDOUT).returncode != 0
    if has_failed and not _GOT_TO_THE_TESTS.search(file.read_bytes()):
        file.write_bytes(b"")  # It died, as for a dependency that it cannot get.


def _node_test(program: str, arguments: list[str]) -> None:
    """Where the command names a folder or a glob, rolemux_node.cjs ends the process of each other file."""
    options: list[str] = []
    paths: list[str] = []
    for earlier, each in zip(["", *arguments], arguments, strict=False):
        if each.startswith("--test-reporter") or earlier in _NODE_REPORTING:
            continue
        is_a_path = os.path.exists(each) or "*" in each
        is_a_value = earlier.startswith("-") and "=" not in earlier and earlier != "--test"
        (paths if is_a_path and not is_a_value else options).append(each)
    if order.FILES is not None and all(map(os.path.isfile, paths)) and options[-1].startswith("-"):
        by_default = [each for each in order.FILES if _NODE_FINDS.fullmatch(os.path.relpath(each))]
        paths = [each for each in paths or by_default if order.is_wanted(each) and os.path.isfile(each)]
        if not paths:
            Path(order.new_report("node")).write_text("<testsuites/>")
            return
    reporting = ["--test-reporter=junit", f"--test-reporter-destination={order.new_report('node')}"]
    subprocess.run([program, *reporting, *options, *paths])


def _go_test(program: str, arguments: list[str]) -> None:
    options: list[str] = []
    patterns: list[str] = []
    for earlier, each in zip(["", *arguments], arguments, strict=False):
        if each.startswith(".") and earlier not in _GO_TAKING_A_PATH:
            patterns.append(each)
        elif each != "-failfast":
            options.append(each)
    if order.FILES is not None and patterns and not any(each.endswith(".go") for each in patterns):
        listing = subprocess.run([program, "list", "-e", "-f", "{{.Dir}}", *patterns], capture_output=True)
        folders = set(map(os.path.dirname, order.FILES))
        if listing.returncode == 0:
            patterns = sorted(folders.intersection(os.fsdecode(listing.stdout).splitlines()))
        if not patterns:
            return _run_into_a_report("go", [])
    _run_into_a_report("go", [[program, "test", "-json", *patterns, *options]])


def _cargo_test(program: str, arguments: list[str]) -> None:
    """Each target runs by itself, since one that does not compile would keep all from running."""
    arguments = [each for each in arguments if each not in _CARGO_DROPPED]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    own, rest = [*arguments[:end], "--no-fail-fast"], arguments[end:]
    os.environ["CARGO_TERM_COLOR"] = "never"
    if order.FILES is None or any(each.partition("=")[0] in _CARGO_TARGETS for each in own):
        return _run_into_a_report("cargo", [[program, *own, *rest]])
    asking = [program, "metadata", "--no-deps", "--format-version=1"]
    answer = subprocess.run(asking, capture_output=True)
    selections: list[tuple[str, ...]] = [()]
    if answer.returncode == 0:
        packages = json.loads(answer.stdout)["packages"]
        selections = [each for file in order.FILES for each in _cargo_targets(Path(file), packages)]
    own = [each for each in own if each not in _CARGO_EVERY_TARGET]
    _run_into_a_report("cargo", [[program, *own, *each, *rest] for each in sorted(set(selections))])


def _cargo_targets(file: Path, packages: list[Any]) -> list[tuple[str, ...]]:
    """The options that select the targets which this file may be part of."""
    targets = [each for package in packages for each in package["targets"] if each["test"]]
    if file.suffix != ".rs" or not file.exists():
        return []
    chosen = [each for each in targets if Path(each["src_path"]) == file]
    for folder in file.parents:
        chosen = chosen or [each for each in targets if Path(each["src_path"]).parent == folder]
    selections: list[tuple[str, ...]] = []
    for target in chosen:
        kind = target["kind"][0]
        is_named = kind in ("test", "bin", "example", "bench")
        selections.append((f"--{kind}", target["name"]) if is_named else ("--lib",))
    return selections


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
