"""The commands that a project's CI runs, and those that its guide tells contributors to run."""

import posixpath
import re
import warnings
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from rolemux.proposals.project import Check, Folder, Project, table

_WORKFLOW = r"^\.(github|forgejo|gitea)/workflows/[^/]+\.ya?ml$"
_OTHER_CI = r"^(\.gitlab-ci|\.travis|\.circleci/config|azure-pipelines|bitbucket-pipelines)\.ya?ml$"
_GUIDE = r"(?i)^(\.github/|docs?/)?(contributing|development|developing|hacking|testing|agents)(\.\w+)?$"
_ON_A_CHANGE = re.compile(r"\b(push|pull_request|merge_group|workflow_call)\b")
_VARIABLE = re.compile(r"\$\{\{\s*env\.(\w+)\s*\}\}|\$\{?(\w+)\}?")


class Mention(Struct, frozen=True):
    """One simple command."""

    command: str
    folder: str
    source: str
    job: str = ""
    """The CI job that runs it. It is empty in a guide."""


def mentions_in(project: Project) -> list[Mention]:
    """Those of CI come first, in the order in which each job runs them."""
    root = Folder(project, "")
    found: list[Mention] = []
    for path in sorted(root.files(_WORKFLOW), key=lambda path: not re.search(r"/(ci|tests?)\.", path)):
        found += _in_workflow(path, read_yaml(root.text(path)))
    for path in root.files(_OTHER_CI):
        for script in _scripts(read_yaml(root.text(path)), set()):
            found += _in_script(script, "", path, job=path)
    for path in root.files(_GUIDE):
        found += _in_guide(path, root.text(path))
    return found


def ci_files(project: Project) -> list[str]:
    return Folder(project, "").files(f"{_WORKFLOW}|{_OTHER_CI}")


def mentioned(mentions: list[Mention], folder: Folder, pattern: str) -> list[Check]:
    """The commands of this folder that match the regular expression as a whole."""
    return [
        Check(mention.command, mention.source)
        for mention in mentions
        if mention.folder == folder.path and re.fullmatch(pattern, mention.command)
    ]


def read_yaml(text: str) -> dict[str, Any]:
    """Every value is text. A broken file says nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return table(YAML(typ="base").load(text))
    except (YAMLError, ValueError, TypeError, RecursionError):
        return {}


def _in_workflow(path: str, workflow: dict[str, Any]) -> Iterator[Mention]:
    triggers = workflow.get("on")
    names = triggers if isinstance(triggers, list | dict) else [triggers]
    if not any(isinstance(name, str) and _ON_A_CHANGE.search(name) for name in names):
        return
    for name in table(workflow, "jobs"):
        job = table(workflow, "jobs", name)
        steps, runner = job.get("steps"), job.get("runs-on")
        if not isinstance(steps, list) or (isinstance(runner, str) and runner.startswith("windows")):
            continue
        for step in map(table, steps):
            settings = table(workflow, "defaults", "run") | table(job, "defaults", "run") | step
            script, folder = step.get("run"), settings.get("working-directory", "")
            if isinstance(script, str) and isinstance(folder, str):
                variables = table(workflow, "env") | table(job, "env") | table(step, "env")
                yield from _in_script(_expanded(script, variables), folder, path, job=f"{path} {name}")


def _expanded(script: str, variables: dict[str, Any]) -> str:
    def value(found: re.Match[str]) -> str:
        known = variables.get(found[1] or found[2])
        return known if isinstance(known, str) else found[0]

    return _VARIABLE.sub(value, script)


def _scripts(node: object, seen: set[int]) -> Iterator[str]:
    """The scripts anywhere in a CI file. `seen` keeps an alias from being read over and over."""
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, list):
        for item in node:
            yield from _scripts(item, seen)
    for key, value in table(node).items():
        lines = value if isinstance(value, list) else [value]
        if key in ("script", "run", "command") and all(isinstance(line, str) for line in lines):
            yield "\n".join(lines)
        else:
            yield from _scripts(value, seen)


def _in_guide(path: str, text: str) -> Iterator[Mention]:
    for paragraph in re.split(r"\n\s*\n", text):
        yield from _in_script(re.sub(r"(?m)^\s*[$>%] ", "", paragraph), "", path)
    for quoted in re.findall(r"`([^`\n]+)`", text):
        yield from _in_script(quoted, "", path)


def _in_script(script: str, folder: str, source: str, job: str = "") -> Iterator[Mention]:
    """A command may hold a variable that only CI knows, so no pattern that copies one may let a `$` pass."""
    script = re.sub(r"\$\{\{.*?\}\}", "$UNKNOWN", script)
    for line in script.replace("\\\n", " ").splitlines():
        for part in re.split(r"&&|;", line.partition(" #")[0]):
            # A pipe or a redirection would hide the command's exit code or its output.
            command = " ".join(re.split(r"\||\s\d?>", part)[0].split())
            if command.startswith("cd "):
                folder = posixpath.join(folder, command.removeprefix("cd ").strip("\"'"))
            elif command and command.isprintable() and "`" not in command:
                here = posixpath.normpath(folder)
                yield Mention(command, "" if here == "." else here, source, job)
