"""`watch`: a live board of every task. It holds no claim, and model work that it starts is detached."""

import asyncio
from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import DataTable, Footer, Static

from rolemux.commands.resume import resume
from rolemux.outcome import explained
from rolemux.text import one_line
from rolemux.tui.watch_board import Board, Row
from rolemux.tui.watch_gate import GateScreen, read_gate
from rolemux.tui.watch_moves import MoveScreen, accepting_edits, committing, telling
from rolemux.tui.watch_pages import PagedScreen, Pages
from rolemux.tui.watch_question import QuestionScreen
from rolemux.tui.watch_views import TRANSCRIPT, VIEWS, cells, page
from rolemux.workspace.transcript import transcript_mark
from rolemux.workspace.workspace import Workspace

_REFRESH_SECONDS = 0.5
_COLUMNS = {"STATE": 15, "STAGE": 17, "ELAPSED".rjust(8): 8, "TOKENS".rjust(9): 9}
_BESIDE_THE_NAME = sum(_COLUMNS.values()) + 2 * (len(_COLUMNS) + 1) + 1
_NO_TASKS = 'No tasks yet. Start one with: rolemux run "what to change"'


class TaskTable(DataTable[Text], can_focus=False):
    """The screen has the keys, so that the arrows move in the table and the page at once."""

    _shown: dict[str, Row] = {}  # noqa: RUF012
    _name_width = 0

    @property
    def selected(self) -> Row | None:
        return next(iter(list(self._shown.values())[self.cursor_row :]), None)

    def show(self, rows: list[Row]) -> None:
        longest = max((len(row.task.id) + 2 for row in rows), default=0)
        width = max(min(self.app.size.width - _BESIDE_THE_NAME, max(longest, 22)), 8)
        before, selected = self._shown, self.selected
        self._shown = {row.task.id: row for row in rows}
        if list(before) != list(self._shown) or width != self._name_width:
            self._name_width = width
            self._rebuild(selected.task.id if selected else "")
            return
        for row in (row for row in rows if row is not before[row.task.id]):
            for column, cell in zip(self.columns, cells(row, width), strict=True):
                self.update_cell(row.task.id, column, cell)

    def _rebuild(self, selected: str) -> None:
        self.clear(columns=True)
        for label, width in {"TASK": self._name_width, **_COLUMNS}.items():
            self.add_column(label, width=width)
        for task_id, row in self._shown.items():
            self.add_row(*cells(row, self._name_width), key=task_id)
        if selected in self._shown:
            self.move_cursor(row=self.get_row_index(selected))


class BoardScreen(PagedScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", "Task", key_display="↑↓"),
        Binding("up,k", "move(-1)", show=False),
        Binding("enter", "open", "Open", key_display="enter"),
        Binding("c", "carry_on", "Carry on"),
        Binding("t", "begin('tell')", "Tell"),
        Binding("m", "begin('commit')", "Commit"),
        Binding("w", "begin('edits')", show=False),
        Binding("q", "app.quit", "Quit"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._board = Board(workspace)
        self._table = TaskTable(cursor_type="row", cursor_foreground_priority="renderable")
        self._looked_elsewhere = asyncio.Event()
        self._drawn: object = None

    def compose(self) -> ComposeResult:
        yield self._table
        yield Static(id="trouble")
        yield Pages(VIEWS)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    def on_data_table_row_highlighted(self) -> None:
        self._looked_elsewhere.set()

    def action_move(self, step: int) -> None:
        self._table.move_cursor(row=max(self._table.cursor_row + step, 0))

    def action_turn(self, step: int) -> None:
        super().action_turn(step)
        self._looked_elsewhere.set()

    async def action_open(self) -> None:
        row = self._table.selected
        if row is None or not self.is_active:
            return None
        if row.outcome.result.question:
            await self.app.push_screen(
                QuestionScreen(self._workspace, row.outcome.about.id, row.outcome.result)
            )
            return None
        try:
            gate_id, texts = await asyncio.to_thread(read_gate, self._workspace, row.task.id)
        except Exception as error:
            return self.complain(_message(error))
        await self.app.push_screen(GateScreen(self._workspace, row.task.id, gate_id, texts))

    async def action_begin(self, name: str) -> None:
        row = self._table.selected
        if row is None or not self.is_active:
            return None
        prepare = {"tell": telling, "commit": committing, "edits": accepting_edits}[name]
        try:
            move = await asyncio.to_thread(prepare, self._workspace, row.task.id)
        except Exception as error:
            return self.complain(_message(error))
        await self.app.push_screen(MoveScreen(move))

    async def action_carry_on(self) -> None:
        if row := self._table.selected:
            try:
                await asyncio.to_thread(resume, self._workspace, row.task.id, detach=True)
            except Exception as error:
                self.complain(_message(error))

    async def _follow(self) -> None:
        trouble = self.query_one("#trouble", Static)
        while True:
            self._looked_elsewhere.clear()
            try:
                self._table.show(await asyncio.to_thread(self._board.rows))
                await self._draw_page()
                troubles = [each.message for each in self._board.unreadable]
            except Exception as error:
                troubles = [_message(error)]
            trouble.display = bool(troubles)
            trouble.update(page([(one_line(each, 400), "red") for each in troubles]))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._looked_elsewhere.wait(), _REFRESH_SECONDS)

    async def _draw_page(self) -> None:
        row, view = self._table.selected, self.pages.current
        if row is None:
            return self.pages.show(Text(_NO_TASKS), None)
        # A diff asks git, so it is redrawn only after a transition or a role's next move.
        grows = view == TRANSCRIPT
        said = transcript_mark(self._workspace, (task.id for task in row.members)) if grows else None
        due = (row.task.id, view, row.revision, [each.last_activity for each in row.running], said)
        if due != self._drawn or view == "Status":
            text = await asyncio.to_thread(VIEWS[view], self._workspace, row)
            self.pages.show(text, due[:2], from_the_end=grows)
            self._drawn = due


def _message(error: Exception) -> str:
    return explained(error).message


class WatchApp(App[None]):
    CSS_PATH = "watch.tcss"
    TITLE = "rolemux watch"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False, priority=True)]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace

    def get_default_screen(self) -> BoardScreen:
        return BoardScreen(self._workspace)
