"""The targets of task runners that run a project's tests: Make, just, Task, and a plain script."""

import re
from collections.abc import Iterator

from msgspec import Struct

from rolemux.proposals.mentions import Mention, read_yaml
from rolemux.proposals.project import Check, Folder, table

_TARGETS = ("test", "tests", "test-unit", "unit-test", "unittest", "check")
_SCRIPTS = r"^((scripts?|bin|tools)/)?(run[_-]?)?tests?(\.sh)?$"
_RULE = re.compile(r"^@?(\w[^:#=\n]*(?:\w=[^:\n]*)?)::?(?![:=])(.*(?:\n(?:[ \t].*)?$)*)", re.MULTILINE)
_OUT_OF_REACH = re.compile(r"\b(docker|podman|sudo|vagrant|kubectl)\b|--watch\b(?!\S*=false)")
# Names that CI's own way to run all of the tests goes by.
OF_CI = re.compile(r"(tests?[:_-]?)?(all|ci|cov|cover|coverage|race)|ci[:_-]tests?|check|verify")
# Such a target often does more than a check may: it sends, installs, rewrites or shows something.
DOES_MORE = re.compile(
    r"\b(codecov|[cg]overalls|curl|wget|publish|upload|install|open|fmt|format|tidy)\b|--(fix|write)\b| -w "
    r"|-html\b(?!.* -o)"
)
_TEST_TOOL = re.compile(r"(?i)\b(go\W* test|gotestsum|py\.?test|unittest|cargo\W* test|ctest|rspec)\b")


class Target(Struct, frozen=True):
    check: Check
    recipe: str
    """Its commands, with those of the targets that it depends on."""
    is_usual: bool = True
    """Otherwise it has a name such as `cover`, and is of use only if CI runs it."""


def targets_in(folder: Folder, mentions: list[Mention]) -> list[Target]:
    """But for those that need what no sandbox has."""
    in_ci = {each.command for each in mentions if each.job and each.folder == folder.path}
    return [
        target
        for target in _all_targets(folder)
        if (target.is_usual or target.check.command in in_ci) and not _OUT_OF_REACH.search(target.recipe)
    ]


def _all_targets(folder: Folder) -> Iterator[Target]:
    for file in filter(folder.has, ("justfile", "Justfile", ".justfile")):
        yield from _named("just", file, _rules(folder.text(file)))
    for file in filter(folder.has, ("Taskfile.yml", "Taskfile.yaml")):
        yield from _named("task", file, _tasks(folder.text(file)))
    for file in filter(folder.has, ("GNUmakefile", "makefile", "Makefile")):
        included = re.findall(r"(?m)^-?include +(?:\./)?(\S+)", folder.text(file))
        yield from _named("make", file, _rules("\n".join(map(folder.text, [file, *included]))))
    for file in folder.files(_SCRIPTS):
        if folder.text(file).startswith("#!"):
            yield Target(Check(f"./{file}", file), folder.text(file))


def _rules(text: str) -> dict[str, str]:
    rules: dict[str, str] = {}
    for names, body in _RULE.findall(text):
        for name in names.split():
            rules[name] = f"{rules.get(name, '')}{body}\n"
    return rules


def _tasks(text: str) -> dict[str, str]:
    """Each task as if it were a rule of Make."""
    rules = {}
    for name, task in table(read_yaml(text), "tasks").items():
        steps = table(task).get("cmds", [table(task).get("cmd", task)])
        lines = []
        for step in steps if isinstance(steps, list) else []:
            lines += [each for each in (step, *table(step).values()) if isinstance(each, str)]
        rules[name] = "\n".join(["", *lines])
    return rules


def _named(program: str, file: str, rules: dict[str, str]) -> Iterator[Target]:
    yield from _usual(program, file, rules)
    for name in filter(OF_CI.fullmatch, rules):
        reached: set[str] = set()
        recipe = _recipe(name, rules, reached)
        runs_tests = reached & {"test", "tests"} or _TEST_TOOL.search(recipe)
        if runs_tests and not DOES_MORE.search(recipe):
            yield Target(Check(f"{program} {name}", file), recipe, is_usual=False)


def _usual(program: str, file: str, rules: dict[str, str]) -> Iterator[Target]:
    for name in _TARGETS:
        if name not in rules:
            continue
        recipe = _recipe(name, rules, set())
        # Many a `check` only lints.
        if name != "check" or re.search("test|spec", recipe, re.IGNORECASE):
            yield Target(Check(f"{program} {name}", file), recipe)
            return


def _recipe(name: str, rules: dict[str, str], seen: set[str]) -> str:
    if name in seen or name not in rules:
        return ""
    seen.add(name)
    needed = rules[name].partition("\n")[0].partition("#")[0].split()
    return "\n".join([rules[name], *(_recipe(each, rules, seen) for each in needed)])
