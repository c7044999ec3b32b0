"""What `watch` does to a task on one confirmation: `tell`, `commit` and `approve --with-edits`."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rolemux.commands.commit import commit
from rolemux.commands.own_edits import approve_with_edits, own_edits
from rolemux.commands.tell import listener, tell
from rolemux.commands.terminal.edits_view import what_is_approved
from rolemux.errors import RoleMuxError
from rolemux.highlighting import diff_lines
from rolemux.outcome import Outcome, Refused, explained
from rolemux.tasks.ids import root_id
from rolemux.tui.chat_widgets import Prompt
from rolemux.tui.watch_pages import Pages, PromptScreen
from rolemux.tui.watch_views import diff, page
from rolemux.workspace.workspace import Workspace


class Move(NamedTuple):
    title: str
    shown: Text
    question: str
    make: Callable[[str], str]
    """Is given what the person typed, and returns what to report."""
    needs_the_terminal: bool = False
    """For a hook's output or a key's passphrase."""


def telling(workspace: Workspace, task_id: str) -> Move:
    task = listener(workspace, task_id)
    question = "What should the model hear?"
    if task.question:
        question = "Your answer?"
    elif task.open_gate:
        question = "What should change?"
    elif task.phase == "completed":
        question = "What should a follow-up do?"

    def unless_a_gate_has_opened(_: str, *, is_new: bool = False) -> None:
        if listener(workspace, task_id).open_gate != task.open_gate:
            raise RoleMuxError("STALE_GATE", "A new gate has opened meanwhile. Go back, and read it first.")

    def make(text: str) -> str:
        return _reported(
            "Sent.", tell(workspace, task_id, text, unless_a_gate_has_opened, via="terminal", detach=True)
        )

    return Move("Tell", page([(task.id, "bold"), (task.question or task.text, "")]), question, make)


def committing(workspace: Workspace, task_id: str) -> Move:
    def make(message: str) -> str:
        made = commit(workspace, task_id, message or None)
        return _reported(f"Committed {made.result.commit[:12]}: {made.result.subject}", made)

    return Move("Commit", diff(workspace, task_id), "Commit this? A message is optional.", make, True)


def accepting_edits(workspace: Workspace, task_id: str) -> Move:
    edits = own_edits(workspace, task_id)
    if not (edits.diff or edits.dropped):
        raise RoleMuxError("WRONG_PHASE", "No file has changed since the review. Press Enter for the gate.")

    def make(typed: str) -> str:
        if typed:
            raise RoleMuxError("USAGE", "No model would get these words. Clear them, or go back and press t.")
        outcome = approve_with_edits(workspace, task_id, edits.task.gates[-1].id, edits, via="terminal")
        if outcome.error and not outcome.result.approval_id:
            raise Refused(outcome)
        return _reported("Not approved." if outcome.error else "Approved with your edits.", outcome)

    shown = page(diff_lines(edits.diff), f"rolemux approve {task_id}")
    return Move("Your edits", shown, what_is_approved(root_id(task_id), edits), make, True)


def _reported(done: str, outcome: Outcome[object]) -> str:
    return " ".join([done, *(advisory.message for advisory in outcome.advisories)])


class MoveScreen(PromptScreen):
    def __init__(self, move: Move) -> None:
        super().__init__()
        self._move, self._is_made = move, False

    def compose(self) -> ComposeResult:
        keys = ("  Enter sends, Esc goes back.", "dim")
        yield Pages([self._move.title])
        yield Static(Text.assemble((self._move.question, "bold"), keys), id="question")
        yield Prompt()

    def on_mount(self) -> None:
        self.pages.show(self._move.shown, None)

    async def on_prompt_sent(self, sent: Prompt.Sent) -> None:
        if self._is_made:
            return None
        try:
            if self._move.needs_the_terminal and not self.app.is_headless:
                report = self.with_the_terminal(lambda: self._move.make(sent.text))
            else:
                report = await asyncio.to_thread(self._move.make, sent.text)
        except Exception as error:
            self.query_one(Prompt).give_back(sent.text)
            return self.complain(explained(error).message)
        self._is_made = True
        self.report(report)
        self.dismiss()
