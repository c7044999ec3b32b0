"""Stored conversations, and mrx's database."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rolemux.chat.history import History
from rolemux.chat.messages import Message
from rolemux.errors import RoleMuxError
from tests.support.model_server import Call, Fail

MRX_DATABASE = """
PRAGMA journal_mode = WAL;
CREATE TABLE sessions (id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
    created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
CREATE TABLE messages (id TEXT PRIMARY KEY, session_id TEXT NOT NULL, role TEXT NOT NULL,
    content TEXT NOT NULL, model TEXT, model_role TEXT, is_reasoning INTEGER, timestamp INTEGER NOT NULL,
    tool_calls TEXT, tool_results TEXT);
INSERT INTO sessions VALUES ('abc1', 'Pets', 'manual', 1000, 3000), ('abd2', 'Empty', 'manual', 1000, 1000);
INSERT INTO messages VALUES
    ('m2', 'abc1', 'assistant', 'Private musing.', 'm', 'reasoner', 1, 2000, NULL, NULL),
    ('m3', 'abc1', 'assistant', 'Hello, Rex.', 'm', 'executor', 0, 3000, '[1]', '[]'),
    ('m1', 'abc1', 'user', 'My dog is Rex.', NULL, NULL, NULL, 1000, NULL, NULL);
"""


@pytest.fixture
def database(desk):
    with closing(sqlite3.connect(desk.database)) as connection:
        connection.executescript(MRX_DATABASE)
        yield connection


def test_an_mrx_session_resumes_and_stays_in_mrxs_form(desk, database):
    shape = database.execute("SELECT sql FROM sqlite_master WHERE type = 'table'").fetchall()
    desk.will("handyman", Call("list_directory", {"path": "."}), "Rex.")

    desk.send("@tool_caller His name?", conversation=desk.conversation(session="abc"))

    prompt = desk.requests_to("handyman")[0]
    assert prompt.index("My dog is Rex.") < prompt.index("Hello, Rex.") and "musing" not in prompt
    assert database.execute("SELECT sql FROM sqlite_master WHERE type = 'table'").fetchall() == shape
    last = database.execute("SELECT * FROM messages ORDER BY timestamp DESC").fetchone()
    assert last[1:7] == ("abc1", "assistant", "Rex.", "handyman", "tool_caller", 0) and last[7] > 10**12
    assert json.loads(last[8])[0].keys() == {"id", "name", "args"}


def test_sessions_lists_the_latest_first(desk, rolemux, database):
    desk.will("writer", "Hello.")
    rolemux("ask", "-m", "manual", "Hi \x1b[2J")

    listed = rolemux("sessions", "--json").json["result"]["sessions"]

    assert [(each["name"], each["messages"]) for each in listed] == [
        ("Hi \\x1b[2J", 2),
        ("Pets", 2),
        ("Empty", 0),
    ]
    assert "abc1" in rolemux("sessions").out


@pytest.mark.parametrize(("start", "said"), [("ab", "abc1, abd2"), ("%", "No session"), ("", "No session")])
def test_a_prefix_must_name_one_session(rolemux, database, start, said):
    ran = rolemux("chat", "-s", start)

    assert ran.code == 2 and said in ran.err


def test_a_failed_turn_keeps_what_was_finished(desk):
    desk.will("thinker", "Let me see.")
    desk.will("writer", Fail(400))
    conversation = desk.conversation()

    with pytest.raises(RoleMuxError):
        desk.send("2+2?", conversation=conversation)

    assert [each.content for each in desk.conversation(session=conversation.id).messages] == [
        "2+2?",
        "Let me see.",
    ]


def test_writers_at_once_lose_nothing(tmp_path):
    def chat(number):
        for line in range(5):
            History(tmp_path / "new/sessions.db").add(
                f"s{number % 2}", "manual", [Message("user", str(line))]
            )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(chat, range(4)))

    assert [session.messages for session in History(tmp_path / "new/sessions.db").sessions()] == [10, 10]


def test_a_damaged_database_costs_no_answer_and_is_left_alone(desk, rolemux):
    desk.database.write_text("This is no database, but somebody's notes.")
    desk.will("writer", "Hello.")

    ran = rolemux("ask", "-m", "manual", "Hi")

    assert (ran.code, ran.out) == (0, "Hello.\n") and ran.err.count("Cannot use the history") == 1
    assert rolemux("sessions").code == 5 and desk.database.read_text().endswith("notes.")


def test_with_memory_off_nothing_is_stored(desk, rolemux):
    desk.configure("session_memory: false")
    desk.will("writer", "Hello.")

    assert rolemux("ask", "-m", "manual", "Hi").code == 0
    assert "session_memory is off" in rolemux("sessions").err and not desk.database.exists()
