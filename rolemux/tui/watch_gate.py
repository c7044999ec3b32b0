"""One gate in `watch`. The screen never refreshes, so a decision is about exactly what it shows."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer, Static

from rolemux.commands import approval
from rolemux.errors import RoleMuxError
from rolemux.highlighting import report_lines
from rolemux.outcome import Refused, explained
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Decision
from rolemux.tui.chat_widgets import Prompt
from rolemux.tui.watch_pages import PagedScreen, Pages
from rolemux.tui.watch_views import diff, page
from rolemux.workspace.workspace import Workspace

_QUESTIONS: dict[Decision, str] = {
    "approve": "Approve this? A note is optional.",
    "request_changes": "What should change?",
    "discuss": "A note for the report; the gate stays open.",
}
_DONE: dict[Decision, str] = {
    "approve": "Approved",
    "request_changes": "Requested changes at",
    "discuss": "Left open:",
}


def read_gate(workspace: Workspace, task_id: str) -> tuple[str, dict[str, Text]]:
    """The id comes first: if the gate is replaced while its diff is read, deciding it is refused."""
    gate = approval.show(workspace, task_id).result
    if gate.status == "review_needed":
        message = f"Scoped files changed after the review. Press c to have {task_id} reviewed again."
        raise RoleMuxError("REVIEW_NEEDED", message)
    if not gate.approval_id:
        raise RoleMuxError("STALE_GATE", f"{task_id} has no open gate.")
    texts = {"Report": page(report_lines(gate.report))}
    if gate.approval_kind == "code":
        texts["Diff"] = diff(workspace, gate.approval_task_id or task_id)
    return gate.approval_id, texts


class GateScreen(PagedScreen):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority, the prompt has the focus before the next key is read, however fast that comes.
        Binding("a", "choose('approve')", "Approve", priority=True),
        Binding("r", "choose('request_changes')", "Request changes", priority=True),
        Binding("d", "choose('discuss')", "Discuss", priority=True),
        Binding("escape,q", "back", "Back"),
        Binding("down,j", "scroll_lines(1)", show=False),
        Binding("up,k", "scroll_lines(-1)", show=False),
    ]

    def __init__(self, workspace: Workspace, task_id: str, gate_id: str, texts: dict[str, Text]) -> None:
        super().__init__()
        self._workspace, self._task_id, self._gate_id, self._texts = workspace, task_id, gate_id, texts
        self._decision: Decision | None = None

    def compose(self) -> ComposeResult:
        yield Pages(self._texts)
        yield Static(id="question")
        yield Prompt(disabled=True)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.action_turn(0)

    def action_turn(self, step: int) -> None:
        super().action_turn(step)
        self.pages.show(self._texts[self.pages.current], self.pages.current)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "choose" or self._decision is None

    def action_choose(self, decision: Decision | None) -> None:
        self._decision = decision
        self.set_class(decision is not None, "asking")
        prompt = self.query_one(Prompt)
        prompt.disabled = decision is None
        if decision:
            keys = ("  Enter sends, Esc goes back.", "dim")
            self.query_one("#question", Static).update(Text.assemble((_QUESTIONS[decision], "bold"), keys))
        self.set_focus(prompt if decision else None)
        self.refresh_bindings()

    def action_back(self) -> None:
        if self._decision:
            self.action_choose(None)
        else:
            self.dismiss()

    async def on_prompt_sent(self, sent: Prompt.Sent) -> None:
        decision = self._decision
        if decision is None or (decision == "request_changes" and not sent.text):
            return
        try:
            if decision == "approve" and self._workspace.config.values.sign and not self.app.is_headless:
                standing = self._approve_on_the_terminal(sent.text)
            else:
                standing = await asyncio.to_thread(self._respond, decision, sent.text)
        except Exception as error:
            self.query_one(Prompt).give_back(sent.text)
            self.complain(explained(error).message)
            return
        self._decision = None
        carry_on = " Press c to carry on." if standing.next_action == "advance" else ""
        self.app.notify(f"{_DONE[decision]} {self._gate_id}.{carry_on}", markup=False)
        self.dismiss()

    def _approve_on_the_terminal(self, said: str) -> Standing:
        """A key may ask for its passphrase there. Nothing else runs meanwhile, so nothing draws over that."""
        with self.app.suspend():
            print("Signing; your key may ask for a touch or a passphrase.")
            try:
                return self._respond("approve", said)
            except Exception as error:
                failure = error  # Textual does not take the terminal back if it is raised here.
        raise failure

    def _respond(self, decision: Decision, said: str) -> Standing:
        outcome = approval.respond(
            self._workspace, self._task_id, self._gate_id, decision, said, lambda _: None, detach=True
        )
        if outcome.error and not outcome.result.approval_id:
            raise Refused(outcome)
        return outcome.result
