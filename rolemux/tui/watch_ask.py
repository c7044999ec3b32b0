"""A person's questions about a task in `watch`, with their answers. They change nothing in the task."""

import asyncio

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rolemux.commands.terminal.side_answer import NO_SESSION
from rolemux.engine.side_question import ask_about
from rolemux.outcome import explained
from rolemux.tui.chat_widgets import Prompt
from rolemux.tui.watch_pages import Pages, PromptScreen
from rolemux.tui.watch_views import page
from rolemux.workspace.workspace import Workspace


class AskScreen(PromptScreen):
    def __init__(self, workspace: Workspace, task_id: str) -> None:
        super().__init__()
        # One of its own, so that leaving this screen interrupts the question and nothing else.
        self._workspace, self._task_id = Workspace(workspace.repo.root), task_id
        self._lines: list[tuple[str, str]] = []
        self._is_waiting = False

    def compose(self) -> ComposeResult:
        keys = ("  Enter sends, Esc goes back.", "dim")
        yield Pages(["Questions"])
        yield Static(Text.assemble(("Your question? It changes nothing.", "bold"), keys), id="question")
        yield Prompt()

    def on_unmount(self) -> None:
        self._workspace.interrupted.set()

    def on_prompt_sent(self, sent: Prompt.Sent) -> None:
        if self._is_waiting:
            self.query_one(Prompt).give_back(sent.text)
        elif sent.text:
            self._is_waiting = True
            self.run_worker(self._ask(sent.text))

    async def _ask(self, question: str) -> None:
        self._show((question, "bold"), ("Waiting for the answer…", "cyan"))
        try:
            outcome = await asyncio.to_thread(ask_about, self._workspace, self._task_id, question)
        except Exception as error:
            self.query_one(Prompt).give_back(question)
            self.complain(explained(error).message)
        else:
            self._lines.append((question, "bold"))
            if not outcome.result.from_session:
                self._lines.append((NO_SESSION, "yellow"))
            self._lines += [(advisory.message, "yellow") for advisory in outcome.advisories]
            self._lines.append((f"{outcome.result.answer}\n", ""))
        self._is_waiting = False
        self._show()

    def _show(self, *pending: tuple[str, str]) -> None:
        self.pages.show(page([*self._lines, *pending]), self._task_id, from_the_end=True)
