"""Keeps this machine's paths and credentials out of task state, which travels."""

import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from rolemux.config.disk import replace_text
from rolemux.credentials import redacted, without_known_keys, without_url_passwords
from rolemux.process.arguments import from_the_locale
from rolemux.tasks.digests import digest
from rolemux.tasks.limits import bounded_text
from rolemux.tasks.task import PERSON, Task
from rolemux.text import without_escapes
from rolemux.workspace.workspace import Workspace


def without_credentials(workspace: Workspace, text: str) -> str:
    providers = workspace.config.values.providers.values()
    return redacted(text, also=[each.api_key_env for each in providers if each.api_key_env])


def harmless(workspace: Workspace, output: str) -> str:
    """For what a command or a tool printed, which may be a file of keys or drive a terminal."""
    text = without_credentials(workspace, without_escapes(output))
    return without_url_passwords(without_known_keys(text))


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
    return without_url_passwords(portable(workspace, message))[:4000]


def persons_text(workspace: Workspace, text: str, what: str) -> str:
    """As it is stored. Where that is not what was typed, this clone keeps the original for `as_typed`."""
    typed = without_credentials(workspace, bounded_text(from_the_locale(text), what))
    stored = without_local_paths(workspace, typed)
    if stored != typed:
        replace_text(_original(workspace, stored), typed)
    return stored


def as_typed(workspace: Workspace, task: Task) -> Task:
    """For a prompt: the task with the person's own words, paths included."""

    def typed(stored: str) -> str:
        file = _original(workspace, stored)
        return file.read_bytes().decode() if file.exists() else stored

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
    originals = set(_originals(workspace).glob("[!.]*"))
    for task in staying if originals else ():
        texts = (task.text, task.story.summary, *(each.text for each in task.guidance))
        originals -= {_original(workspace, text) for text in texts}
        originals -= {_original(workspace, each.message) for each in task.review.findings}
    for file in originals:
        file.unlink(missing_ok=True)


def _originals(workspace: Workspace) -> Path:
    return workspace.repo.local_dir / "typed"


def _original(workspace: Workspace, stored: str) -> Path:
    return _originals(workspace) / digest(stored)


def scrubber(workspace: Workspace) -> Callable[[str, bool], str]:
    """For a reply's fields. A command keeps its paths, since a rewritten one might no longer run."""
    return lambda text, is_command: (without_credentials if is_command else portable)(workspace, text)


def shell_commands(workspace: Workspace, commands: Iterable[str]) -> tuple[str, ...]:
    cleaned = (without_credentials(workspace, bounded_text(command, "command")) for command in commands)
    return tuple(dict.fromkeys(cleaned))
