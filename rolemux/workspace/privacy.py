"""Keeps this machine's paths and credentials out of task state, which travels."""

import json
import os
import re
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from rolemux.credentials import STRUCK, passwords_in
from rolemux.errors import RoleMuxError
from rolemux.tasks.ids import root_id
from rolemux.tasks.limits import bounded_text
from rolemux.tasks.prose import texts_in
from rolemux.tasks.task import PERSON, Task, with_checks
from rolemux.text import from_the_locale, one_line, without_escapes
from rolemux.workspace.workspace import Workspace

_MARK = re.compile(r"\[key removed(?: \d+)?\]")


def without_credentials(workspace: Workspace, text: str) -> str:
    return workspace.secrets().strike(text)


def harmless(workspace: Workspace, output: str) -> str:
    """For what a command or a tool printed, which may be a file of keys or drive a terminal."""
    return without_credentials(workspace, without_escapes(output))


def portable(workspace: Workspace, text: str) -> str:
    return without_credentials(workspace, without_local_paths(workspace, text))


def without_local_paths(workspace: Workspace, text: str) -> str:
    """For prose: the checkout's path becomes relative, and the home folder `~`."""
    roots = dict.fromkeys([workspace.repo.root, workspace.checkout.repo.root])
    for folder, inside, itself in (*((root, "", ".") for root in roots), (Path.home(), "~/", "~")):
        if len(folder.parts) == 2:
            text = _without_short_folder(text, folder, inside)
            continue
        for spelling in {str(folder), json.dumps(str(folder))[1:-1]} - {"/"}:
            # A JSON escape such as \n may stand right before the path.
            whole = rf"(?:(?<![\w./~-])|(?<=\\[nrt])){re.escape(spelling)}"
            text = re.sub(rf"{whole}(?![\w/-]|\.\w)", itself, re.sub(f"{whole}/", inside, text))
    return text


def _without_short_folder(text: str, folder: Path, inside: str) -> str:
    """`/app` gives nothing away, and may well be a URL's path. It goes only before a file that it holds."""
    path = rf"(?<![\w./~-]){re.escape(str(folder))}/([\w./-]*\w)"
    return re.sub(path, lambda found: inside + found[1] if os.path.isfile(found[0]) else found[0], text)


def portable_message(workspace: Workspace, message: str) -> str:
    return portable(workspace, message)[:4000]


def persons_text(workspace: Workspace, text: str, what: str) -> str:
    """As it is stored. Where that is not what was typed, this clone keeps the original for `as_typed`."""
    typed = bounded_text(from_the_locale(text), what)
    return _stored(workspace, typed, portable(workspace, typed))


def stored_command(workspace: Workspace, command: str) -> str:
    """As it is stored. It keeps its paths, and this clone keeps the original for `command_to_run`."""
    return _stored(workspace, command, workspace.secrets().strike(command, STRUCK))


def _stored(workspace: Workspace, typed: str, struck: str) -> str:
    """Keeps the original. Texts that differ only in their keys are told apart by a number in the mark."""
    if struck == typed:
        return typed
    stored, numbers = struck, count(2)
    while STRUCK in struck and workspace.originals.find(stored) not in (None, typed):
        stored = struck.replace(STRUCK, f"[key removed {next(numbers)}]")
    _keep_original(workspace, stored, typed)
    return stored


def _keep_original(workspace: Workspace, stored: str, typed: str) -> None:
    workspace.originals.keep(stored, typed)
    if passwords_in(typed):  # A model may repeat one without its URL.
        workspace.secrets(afresh=True)


def command_to_run(workspace: Workspace, task_id: str, stored: str) -> str:
    """The command with its keys. Raises SECRET_MISSING if they stayed in another clone."""
    if lacks_its_secret(workspace, stored):
        raise RoleMuxError("SECRET_MISSING", asking_for_secret(task_id, stored))
    if _MARK.search(stored):
        return workspace.originals.find(stored) or stored
    return stored


def lacks_its_secret(workspace: Workspace, command: str) -> bool:
    return _MARK.search(command) is not None and workspace.originals.find(command) is None


def asking_for_secret(task_id: str, command: str) -> str:
    return (
        f"The command `{one_line(command, 300)}` had a secret, which stayed where it was typed. Give the "
        f"whole command, with the secret in its place, to `rolemux trust {root_id(task_id)} --command CMD`."
    )


def give_secret(workspace: Workspace, commands: Iterable[str], typed: str) -> bool:
    """Keeps `typed` as the original of one of the stored `commands`. False if it fits none."""
    fitting = []
    for stored in filter(_MARK.search, commands):
        if re.fullmatch(".+".join(map(re.escape, _MARK.split(stored))), typed, re.DOTALL):
            fitting.append(stored)
    lacking = [stored for stored in fitting if lacks_its_secret(workspace, stored)]
    if fitting:
        _keep_original(workspace, (lacking or fitting)[0], typed)
    return bool(fitting)


def as_typed(workspace: Workspace, task: Task) -> Task:
    """For a prompt: the task with the person's own words, paths and keys included."""

    def typed(stored: str) -> str:
        return workspace.originals.find(stored) or stored

    commands, generators = map(typed, task.checks.commands), map(typed, task.checks.generators)
    task = with_checks(task, commands=tuple(commands), generators=tuple(generators))
    guidance = tuple(replace(each, text=typed(each.text)) for each in task.guidance)
    findings = tuple(
        replace(each, message=typed(each.message)) if each.reviewer == PERSON else each
        for each in task.review.findings
    )
    summary = task.story.summary if task.story.written_by else typed(task.story.summary)
    return replace(
        task,
        text=typed(task.text),
        guidance=guidance,
        review=replace(task.review, findings=findings),
        story=replace(task.story, summary=summary),
    )


def forget_typed(workspace: Workspace, staying: Iterable[Task]) -> None:
    """Removes each original that none of these tasks needs."""
    workspace.originals.keep_only(text for task in staying for text in texts_in(task))


def scrubber(workspace: Workspace) -> Callable[[str, bool], str]:
    """For a reply's fields. A command keeps its paths, since a rewritten one might no longer run."""
    return lambda text, is_command: (stored_command if is_command else portable)(workspace, text)


def shell_commands(workspace: Workspace, commands: Iterable[str]) -> tuple[str, ...]:
    cleaned = (stored_command(workspace, bounded_text(command, "command")) for command in commands)
    return tuple(dict.fromkeys(cleaned))
