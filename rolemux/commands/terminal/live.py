"""The terminal while a task works: what its roles say and run, and a line for the person's words."""

import os
import shutil
import termios
import textwrap
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click

from rolemux.commands.tell import leave_a_note
from rolemux.commands.terminal.keyboard import discard_typed_keys, has_the_keyboard
from rolemux.commands.terminal.printing import styled
from rolemux.commands.terminal.working import WorkspaceAction, working
from rolemux.engine.standing import live_progress
from rolemux.errors import RoleMuxError
from rolemux.outcome import Outcome, explained
from rolemux.tasks.family import Family
from rolemux.tasks.ids import root_id, unit_name
from rolemux.tasks.roles import dashed
from rolemux.tasks.standing import Standing
from rolemux.text import counted, duration, one_line
from rolemux.workspace.privacy import persons_text
from rolemux.workspace.transcript import TranscriptLine
from rolemux.workspace.workspace import Workspace

_LOOK_SECONDS = 0.1
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MOST_LINES_OF_WORDS = 8


def with_live_terminal(action: WorkspaceAction) -> Outcome[Standing]:
    with live_terminal() as workspace:
        return action(workspace)


@contextmanager
def live_terminal() -> Iterator[Workspace]:
    """Like `working`, for a person at a terminal. No key that is typed inside the block outlasts it."""
    with working() as workspace:
        screen = _Screen(workspace)
        workspace.announce, workspace.overhear = screen.announce, screen.overhear
        thread = threading.Thread(target=screen.run, daemon=True)
        thread.start()
        try:
            yield workspace
        finally:
            screen.end()
            thread.join()
            discard_typed_keys()


class _Screen:
    """The work's threads only queue their lines. One thread of its own writes to the terminal."""

    def __init__(self, working: Workspace) -> None:
        self._working = working
        self._workspace = Workspace(working.repo.root)
        self._news: deque[str] = deque()
        self._ended = threading.Event()
        self._family: Family | None = None
        self._looked_at = 0.0
        self._has_sent = False

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    @property
    def is_interrupted(self) -> bool:
        return self._working.interrupted.is_set()

    def end(self) -> None:
        self._ended.set()

    def run(self) -> None:
        line = None
        while not self._ended.wait(_LOOK_SECONDS):
            self.print_news()
            if self._may_open_the_line():
                from rolemux.commands.terminal.input_line import InputLine

                line = line or InputLine(self)
                with suppress(EOFError, OSError, termios.error):  # The terminal was closed.
                    line.run()
        if line and line.unsent.strip():
            self._news.append(styled(f"Not sent: {line.unsent}", fg="yellow"))
        self._looked_at = 0
        if self._has_sent and self._waiting_notes():
            self._news.append(
                styled("Your words are recorded, and the next turn will get them.", fg="yellow")
            )
        self.print_news()

    def announce(self, task_id: str, line: str) -> None:
        self._news.append(styled(f"{task_id}  ", dim=True) + styled(one_line(line, _room(len(task_id) + 2))))

    def overhear(self, line: TranscriptLine) -> None:
        self._news.extend(_shown(line))

    def print_news(self, before: Callable[[], object] = lambda: None) -> None:
        if self._news:
            with suppress(OSError):
                before()
                while self._news:
                    click.echo(self._news.popleft())

    def status_rows(self, width: int) -> list[str]:
        family = self._look()
        if family is None or self.has_ended:
            return ["The work has stopped."]
        spinner, rows = _SPINNER[int(time.monotonic() * 10) % len(_SPINNER)], []
        with suppress(RoleMuxError, OSError):
            for row in live_progress(self._workspace, family, family.root.id):
                who = f"{unit_name(row.task_id)} {dashed(row.role)}".strip()
                parts = [who, row.model, duration(row.elapsed_seconds), row.last_activity]
                rows.append(one_line(f"{spinner} {' · '.join(filter(None, parts))}", width))
        if waiting := self._waiting_notes():
            hint = f"{counted(waiting, 'message')} waiting for the {_listener(family)}."
        elif family.root.may_fix:
            hint = f"Type to tell the {_listener(family)} something. Enter sends it, and Ctrl+C stops."
        else:
            hint = "Ctrl+C stops."
        return [*(rows or [spinner]), one_line(hint, width)]

    def send(self, text: str) -> bool:
        """Stores the words, and only then shows them as sent."""
        assert self._family
        try:
            stored = persons_text(self._workspace, text, "text")
            family = self._workspace.family(self._family.root.id)
            task = family.integration or family.root
            is_stored = not self.has_ended and leave_a_note(self._workspace, task, stored)
        except (RoleMuxError, OSError) as error:
            self._news.append(styled(f"Not sent. {explained(error).message}", fg="red"))
            return False
        if is_stored:
            self._has_sent = True
            self._news.append(styled(textwrap.indent(stored.strip(), "> ", lambda _: True), bold=True))
        else:
            self._news.append(styled(f"Not sent, since the work had stopped: {text}", fg="yellow"))
        return True

    def _may_open_the_line(self) -> bool:
        if self.is_interrupted or os.environ.get("TERM") == "dumb" or not has_the_keyboard():
            return False
        family = self._look()
        return family is not None and any(task.is_running for task in family.members)

    def _look(self) -> Family | None:
        """The task that the command works on, once it has claimed one."""
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._looked_at = time.monotonic()
            task_ids = self._working.claims.held() or [each.root.id for each in [self._family] if each]
            with suppress(RoleMuxError, OSError):  # A new task is claimed before it is stored.
                if task_ids:
                    self._family = self._workspace.family(root_id(task_ids[-1]))
        return self._family

    def _waiting_notes(self) -> int:
        family = self._look()
        return max(len(task.notes) for task in family.members) if family else 0


def _listener(family: Family) -> str:
    return "implementer" if family.root.phase == "working" else family.root.author


def _room(taken: int) -> int:
    return max(shutil.get_terminal_size().columns - taken, 20)


def _shown(line: TranscriptLine) -> list[str]:
    """What the screen shows of a transcript's line. `log --transcript` has the outputs and the replies."""
    name = dashed(line.role) if line.role.startswith("panel_") else unit_name(line.task_id)
    start = f"  {name}: " if name else "  "
    room = _room(len(start))
    match line.kind:
        case "words":
            words = textwrap.wrap(line.text, room, max_lines=_MOST_LINES_OF_WORDS, placeholder=" …")
            return [styled(start + each) for each in words]
        case "call":
            return [styled(start + one_line(f"$ {line.text}", room), dim=True)]
        case "refusal":
            return [styled(start + one_line(f"Refused: {line.text}", room), fg="red")]
        case "told":
            arrived = f"The {dashed(line.role)} has your words: {line.text}"
            return [styled(start + one_line(arrived, room), fg="green")]
    return []
