"""What a task's commands printed when they last ran. It may hold anything, so it stays on this machine."""

from pathlib import Path
from typing import Literal

from rolemux.config.disk import replace_text
from rolemux.tasks.digests import digest
from rolemux.workspace.privacy import harmless
from rolemux.workspace.workspace import Workspace

# A check or generator, the same on the task's base, or a finding's repro.
Occasion = Literal["check", "base", "repro"]


def save_output(workspace: Workspace, task_id: str, occasion: Occasion, command: str, output: str) -> None:
    replace_text(_file(workspace, task_id, occasion, command), harmless(workspace, output), durable=False)


def saved_output(workspace: Workspace, task_id: str, occasion: Occasion, command: str) -> str | None:
    """None if the command did not run on this machine."""
    try:
        return _file(workspace, task_id, occasion, command).read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return None


def _file(workspace: Workspace, task_id: str, occasion: Occasion, command: str) -> Path:
    return workspace.folder(task_id) / "outputs" / f"{occasion}-{digest(command)[:16]}.log"
