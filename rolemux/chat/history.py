"""Stored conversations, in the SQLite tables that mrx uses, so that either program can read the other's."""

import json
import sqlite3
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct

from rolemux.chat.messages import Message
from rolemux.credentials import redacted
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.providers.protocol import ToolCall
from rolemux.text import encodable, listed, one_line

_LOCK_SECONDS = 30
_TABLES = (
    """CREATE TABLE IF NOT EXISTS sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL)""",
    """CREATE TABLE IF NOT EXISTS messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT)""",
    "CREATE INDEX IF NOT EXISTS idx_messages_session ON messages(session_id)",
)


class ChatSession(Struct, frozen=True):
    id: str
    name: str
    mode: str
    created_at: int
    updated_at: int
    """Milliseconds since the epoch, like `created_at`."""
    messages: int


class History:
    def __init__(self, file: Path) -> None:
        self.file = file

    def sessions(self) -> list[ChatSession]:
        """Every session, the latest first."""
        rows = self._rows(
            """SELECT id, coalesce(name, ''), mode, created_at, updated_at, coalesce(total, 0) FROM sessions
            LEFT JOIN (SELECT session_id, count(*) AS total FROM messages
                       WHERE NOT coalesce(is_reasoning, 0) GROUP BY session_id) ON session_id = id
            ORDER BY updated_at DESC"""
        )
        return [ChatSession(*row) for row in rows]

    def find(self, start: str) -> ChatSession:
        """The one session whose id starts with `start`."""
        close = []
        for session in self.sessions():
            if session.id == start:
                return session
            if start and session.id.startswith(start):
                close.append(session)
        if len(close) > 1:
            ids = listed(session.id for session in close)
            raise RoleMuxError("USAGE", f"{start!r} starts several sessions: {ids}. Give more of the id.")
        if not close:
            raise RoleMuxError("USAGE", f"No session starts with {start!r}. `rolemux sessions` lists them.")
        return close[0]

    def messages(self, session_id: str) -> list[Message]:
        rows = self._rows(
            """SELECT role, coalesce(content, ''), coalesce(model, ''), coalesce(model_role, ''),
            is_reasoning, tool_calls FROM messages WHERE session_id = ? ORDER BY timestamp, rowid""",
            session_id,
        )
        messages = []
        for role, content, model, model_role, is_reasoning, calls in rows:
            messages.append(Message(role, content, model, model_role, bool(is_reasoning), _calls_in(calls)))
        return messages

    def add(self, session_id: str, mode: str, messages: Sequence[Message]) -> None:
        """Appends `messages` to a session, which may be new. All of them are stored, or none."""
        with self._connection(create=True) as database:
            database.execute("BEGIN IMMEDIATE")
            for statement in _TABLES:
                database.execute(statement)
            # A clock that was set back must not put an answer before its question.
            latest = database.execute("SELECT max(updated_at) FROM sessions WHERE id = ?", (session_id,))
            now = max(time.time_ns() // 1_000_000, (latest.fetchone()[0] or 0) + 1)
            database.execute(
                """INSERT INTO sessions (id, name, mode, created_at, updated_at) SELECT ?, ?, ?, ?, ?
                WHERE NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?)""",
                (session_id, one_line(_storable(messages[0].content), 60), mode, now, now, session_id),
            )
            database.execute(
                "UPDATE sessions SET mode = ?, updated_at = ? WHERE id = ?", (mode, now, session_id)
            )
            database.executemany(
                """INSERT INTO messages (id, session_id, timestamp, role, content, model, model_role,
                is_reasoning, tool_calls) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                [(str(uuid.uuid4()), session_id, now, *_columns(message)) for message in messages],
            )
            database.commit()

    def _rows(self, query: str, *values: str) -> list[sqlite3.Row]:
        if not self.file.exists():
            return []
        with self._connection() as database:
            # Another chat may have made the file and not yet its tables.
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                return []
            return database.execute(query, values).fetchall()

    @contextmanager
    def _connection(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if create and not self.file.exists():
                self.file.parent.mkdir(parents=True, exist_ok=True)
                self.file.touch(mode=0o600)
            with closing(sqlite3.connect(self.file, timeout=_LOCK_SECONDS, isolation_level=None)) as database:
                yield database
        except (sqlite3.Error, OSError) as error:
            message = (
                f"Cannot use the history in {self.file}: {error}. Point session_db_path at another file."
            )
            raise RoleMuxError("HISTORY_UNAVAILABLE", message, exit_code=EXIT_FAILED) from None


def _storable(text: str) -> str:
    return encodable(redacted(text))


def _columns(message: Message) -> tuple[object, ...]:
    calls = [
        {"id": str(uuid.uuid4()), "name": call.name, "args": {"detail": redacted(call.detail)}}
        for call in message.tool_calls
    ]
    return (
        message.role,
        _storable(message.content),
        message.model or None,
        message.model_role or None,
        int(message.is_reasoning),
        json.dumps(calls) if calls else None,
    )


def _calls_in(column: str | None) -> tuple[ToolCall, ...]:
    calls = []
    try:
        for call in json.loads(column or "[]"):
            first_argument = next(iter(call["args"].values()), "")
            calls.append(ToolCall(str(call["name"]), str(first_argument)))
    except (ValueError, LookupError, TypeError, AttributeError):
        return ()  # They are only shown, so another program's form costs nothing.
    return tuple(calls)
