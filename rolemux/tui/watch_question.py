"""One question in `watch`. The screen never refreshes, so a yes grants exactly what it shows."""

import asyncio

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rolemux.commands.answer import YES, answer_question, is_yes
from rolemux.highlighting import Lines
from rolemux.outcome import explained
from rolemux.tasks.amendments import needs_lines
from rolemux.tasks.standing import Standing
from rolemux.tui.chat_widgets import Prompt
from rolemux.tui.watch_pages import Pages, PromptScreen
from rolemux.tui.watch_views import page
from rolemux.workspace.workspace import Workspace


class QuestionScreen(PromptScreen):
    def __init__(self, workspace: Workspace, task_id: str, asking: Standing) -> None:
        super().__init__()
        self._workspace, self._task_id, self._asking = workspace, asking.task_id or task_id, asking

    def compose(self) -> ComposeResult:
        wanted = "Type y to grant this, or another answer." if self._asking.needs else "Your answer?"
        yield Pages(["Question"])
        yield Static(Text.assemble((wanted, "bold"), ("  Enter sends, Esc goes back.", "dim")), id="question")
        yield Prompt()

    def on_mount(self) -> None:
        # From the end, so that a long question cannot push out of sight what a yes grants.
        self.pages.show(page(self._lines()), self._task_id, from_the_end=True)

    def _lines(self) -> Lines:
        yield f"{self._task_id} asks:", "bold"
        yield self._asking.question, ""
        if self._asking.needs:
            yield "\nA yes grants this:", "bold"
            for line in needs_lines(self._asking.needs):
                yield f"  {line}", "yellow"

    async def on_prompt_sent(self, sent: Prompt.Sent) -> None:
        if not sent.text:
            return None
        grant = self._asking.needs if is_yes(sent.text) else None
        text = YES if grant else sent.text
        try:
            outcome = await asyncio.to_thread(
                answer_question, self._workspace, self._task_id, text, until="stop", grant=grant, detach=True
            )
        except Exception as error:
            self.query_one(Prompt).give_back(sent.text)
            return self.complain(explained(error).message)
        done = "Granted." if grant else "Answered."
        self.report(" ".join([done, *(each.message for each in outcome.advisories)]))
        if outcome.error:
            self.complain(f"{outcome.error.message} The answer is kept: press c to carry on.")
        self.dismiss()
