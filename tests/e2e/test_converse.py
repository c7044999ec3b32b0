"""`ask` as a process of its own: pipes, signals, imports, and real agent CLIs."""

import os
import select
import signal
import subprocess
import sys
import threading

import pytest

from rolemux.chat.history import History
from tests.chat.conftest import desk as desk
from tests.support.model_server import After, Say, Write
from tests.support.vendors import vendor_env
from tests.support.waiting import PATIENCE_SECONDS

ASK = [sys.executable, "-m", "rolemux", "ask"]


def ask(*arguments, stdin=b"", env=None):
    done = subprocess.run([*ASK, *arguments], input=stdin, capture_output=True, env=env)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode(), done.stderr.decode()


def test_piped_input_joins_the_prompt_and_only_one_vendor_is_loaded(desk):
    desk.will("writer", "It is a list.")
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}

    out, err = ask("-m", "manual", "What is this?", stdin=b"\xef\xbb\xbfmilk\r\neggs\r\n", env=env)

    assert out == "It is a list.\n"
    assert desk.server.requests[0].body["messages"][-1]["content"] == "What is this?\n\nmilk\neggs\n"
    loaded = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert loaded & {"openai", "anthropic", "google.genai", "pygit2", "textual"} == {"openai"}


def test_a_silent_pipe_is_waited_for_and_says_so(desk):
    desk.will("writer", "Got it.")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)

    with subprocess.Popen([*ASK, "-m", "manual", "Hi"], text=True, **pipes) as process:
        said = select.select([process.stderr], [], [], PATIENCE_SECONDS)[0]
        out, err = process.communicate("Late input.")

    assert said and "Waiting for standard input" in err
    assert out == "Got it.\n" and "Late input." in desk.requests_to("writer")[0]


def test_the_unreadable_input_that_nohup_gives_is_no_input(desk):
    desk.will("writer", "Hello.")

    with open(os.devnull, "w") as unreadable:
        assert subprocess.check_output([*ASK, "-m", "manual", "Hi"], stdin=unreadable) == b"Hello.\n"


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 5)])
def test_a_signal_loses_no_finished_message(desk, how, code):
    ended = threading.Event()
    desk.will("thinker", "Let me see.")
    desk.will("writer", After(lambda: (process.send_signal(how), ended.wait(PATIENCE_SECONDS)), Say("Late.")))

    process = subprocess.Popen([*ASK, "2+2?"], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    _, err = process.communicate()
    ended.set()

    assert process.returncode == code and "Traceback" not in err
    [session] = History(desk.database).sessions()
    assert [each.content for each in History(desk.database).messages(session.id)] == ["2+2?", "Let me see."]


@pytest.fixture
def agents(desk, home):
    (home / ".rolemux").mkdir()
    (home / ".rolemux/config.toml").write_text(
        '[profiles.reasoner]\nprovider = "claude"\nmodel = "thinker"\n'
        '[profiles.executor]\nprovider = "codex"\nmodel = "writer"\n'
        '[profiles.tool_caller]\nprovider = "claude"\nmodel = "handyman"\n'
    )
    return vendor_env(desk.server, home, "claude", "codex")


def test_claude_code_reasons_and_codex_answers(desk, agents):
    desk.will("thinker", "Rayleigh scattering.")
    desk.will("writer", "Blue light scatters most.")

    out, _ = ask("Why is the sky blue?", env=agents)

    assert out == "Blue light scatters most.\n"
    assert "Rayleigh scattering." in desk.requests_to("writer")[0]


def test_claude_code_as_the_tool_caller_writes_only_in_the_folder(desk, agents):
    inside, outside = desk.folder / "note.txt", desk.folder.parent / "note.txt"
    desk.will("handyman", Write(inside, "milk\n"), Write(outside, "milk\n"), "Noted.")

    out, _ = ask("-m", "manual", "@tool_caller Make a note.", env=agents)

    assert (out, inside.read_text(), outside.exists()) == ("Noted.\n", "milk\n", False)
