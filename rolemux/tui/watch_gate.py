"""One gate in `watch`. The screen never refreshes, so a decision is about exactly what it shows."""

import asyncio
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import ClassVar

from rich.console import Console
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Footer, Static

from rolemux.commands import approval
from rolemux.commands.plan_edit import plan_from_editor
from rolemux.errors import RoleMuxError
from rolemux.highlighting import report_lines
from rolemux.outcome import Outcome, Refused, agreed_already, explained
from rolemux.proof.signatures import is_signed_unasked
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Decision
from rolemux.tui.chat_widgets import Prompt
from rolemux.tui.watch_ask import AskScreen
from rolemux.tui.watch_pages import PagedScreen, Pages
from rolemux.tui.watch_views import diff, page
from rolemux.workspace.workspace import Workspace

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


class Pointer:
    """Points at one changed line of a diff, so that feedback can name its file and line."""

    def __init__(self, diff: Text) -> None:
        self._lines = list(diff.split("\n", allow_blank=True))
        self._locations = dict(_locations([line.plain for line in self._lines]))
        self._rows: dict[int, list[int]] = {}
        self._at: int | None = None

    @property
    def place(self) -> str:
        """`path:line`, or "" while it points nowhere."""
        return "" if self._at is None else self._locations[self._at]

    def move(self, step: int, console: Console, width: int, visible: range) -> int:
        """Goes on from the marked line if that is in sight, else from the page. Returns its row."""
        if width not in self._rows:
            self._rows[width] = [0, *accumulate(len(line.wrap(console, width)) for line in self._lines)]
        rows = self._rows[width]
        row = visible.start - 1 if step > 0 else visible.stop
        if self._at is not None and rows[self._at] in visible:
            row = rows[self._at]
        ahead = (at for at in list(self._locations)[::step] if (rows[at] - row) * step > 0)
        self._at = next(ahead, self._at)
        return visible.start if self._at is None else rows[self._at]

    def marked(self) -> Text:
        lines = list(self._lines)
        if self._at is not None:
            lines[self._at] = lines[self._at].copy()
            lines[self._at].stylize("reverse")
        return Text("\n").join(lines)


def _locations(lines: list[str]) -> Iterator[tuple[int, str]]:
    """The lines of a diff that can be pointed at, each with its place in the file.

    A removed line has the number of the line that now stands in its place.
    """
    path, number = "", None
    for at, line in enumerate(lines):
        if line.startswith("diff "):
            number = None
        elif hunk := _HUNK.match(line):
            number = max(int(hunk[1]), 1)
        elif number is None and line.startswith(("--- ", "+++ ")) and line[4:] != "/dev/null":
            path = line[4:].rstrip().strip('"')[2:]
        elif number is not None:
            if line.startswith(("+", "-")):
                yield at, f"{path}:{number}"
            number += line.startswith(("+", " "))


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
        ways = f"Press c to have {task_id} reviewed again, or w to accept your edits."
        message = f"Scoped files changed after the review. {ways}"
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
        Binding("q", "ask", "Question", priority=True),
        Binding("e", "edit_plan", "Edit"),
        Binding("n", "point(1)", "Line", key_display="n/p"),
        Binding("p", "point(-1)", show=False),
        Binding("escape", "back", "Back"),
        Binding("down,j", "scroll_lines(1)", show=False),
        Binding("up,k", "scroll_lines(-1)", show=False),
    ]

    def __init__(self, workspace: Workspace, task_id: str, gate_id: str, texts: dict[str, Text]) -> None:
        super().__init__()
        self._workspace, self._task_id, self._gate_id, self._texts = workspace, task_id, gate_id, texts
        self._decision: Decision | None = None
        self._pointer = Pointer(texts.get("Diff", Text()))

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
        self.refresh_bindings()

    def action_point(self, step: int) -> None:
        scroll = self.query_one(VerticalScroll)
        top, height = round(scroll.scroll_y), scroll.size.height
        width = self.query_one("#page").size.width
        row = self._pointer.move(step, self.app.console, width, range(top, top + height))
        self._texts["Diff"] = self._pointer.marked()
        self.action_turn(0)
        if not top <= row < top + height:
            scroll.scroll_to(y=row - height // 2, animate=False)

    async def action_ask(self) -> None:
        await self.app.push_screen(AskScreen(self._workspace, self._task_id))

    def action_edit_plan(self) -> None:
        try:
            self.with_the_terminal(lambda: plan_from_editor(self._workspace, self._task_id))
        except Exception as error:
            return self.complain(explained(error).message)
        self.report("Press Enter for the plan's gate.")
        self.dismiss()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "point":
            return self.pages.current == "Diff"
        if action == "edit_plan":
            return "Diff" not in self._texts
        return action not in ("choose", "ask") or self._decision is None

    def action_choose(self, decision: Decision | None) -> None:
        self._decision = decision
        self.set_class(decision is not None, "asking")
        prompt = self.query_one(Prompt)
        prompt.disabled = decision is None
        if decision == "request_changes" and self._pointer.place and not prompt.text:
            prompt.insert(f"{self._pointer.place}: ")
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
        if decision is None or (
            decision == "request_changes" and sent.text in ("", f"{self._pointer.place}:")
        ):
            return self.action_choose(decision)
        try:
            will_sign = decision == "approve" and is_signed_unasked(self._workspace, in_person=True)
            if will_sign and not self.app.is_headless:
                notice = "Signing; your key may ask for a touch or a passphrase."
                outcome = self.with_the_terminal(lambda: self._respond("approve", sent.text), notice)
            else:
                outcome = await asyncio.to_thread(self._respond, decision, sent.text)
        except Exception as error:
            self.query_one(Prompt).give_back(sent.text)
            self.complain(explained(error).message)
            return None
        self._decision = None
        self.app.notify(f"{_DONE[decision]} {self._gate_id}.", markup=False)
        if outcome.error and not outcome.result.approval_id:
            self.complain(f"{outcome.error.message} Your words are kept: press c to carry on.")
        self.dismiss()

    def _respond(self, decision: Decision, said: str) -> Outcome[Standing]:
        """The work goes on, as it does after `tell` and `approve`."""
        outcome = approval.respond(
            self._workspace,
            self._task_id,
            self._gate_id,
            decision,
            said,
            agreed_already,
            via="terminal",
            until="stop",
            detach=True,
        )
        if decision != "request_changes" and outcome.error and not outcome.result.approval_id:
            raise Refused(outcome)
        return outcome
