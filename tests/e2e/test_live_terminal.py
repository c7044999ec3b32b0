"""`run` on a real terminal, where a person types while the implementer works."""

import os
import termios
import threading
from contextlib import chdir, contextmanager, suppress

import pytest

from rolemux.commands.terminal.first_run import OFFERED_FILE
from rolemux.workspace.workspace import Workspace
from tests.e2e.driving import ROLEMUX
from tests.support.model_server import After, Shell
from tests.support.scripted import approve, done
from tests.support.terminal import on_a_terminal
from tests.support.waiting import PATIENCE_SECONDS, wait_until


@pytest.fixture
def models(team):
    return team(implementer="openai", reviewer="openai")


@contextmanager
def at_work(installed, *, columns=80):
    installed.write(f".git/rolemux/{OFFERED_FILE}", "")
    command = [ROLEMUX, "run", "Change a", "--scope", "a.py", "--check", "true", "--id", "job"]
    with chdir(installed.root), on_a_terminal(command, env=dict(os.environ), columns=columns) as terminal:
        shows(terminal, "Type to tell the implementer")
        yield terminal


def shows(terminal, text):
    with suppress(AssertionError):
        wait_until(lambda: text in "\n".join(terminal.lines()) or terminal.process.poll() is not None)
    assert text in "\n".join(terminal.lines()), "\n".join(terminal.lines())


def held(step):
    """A step that the model takes only once the event is set."""
    go = threading.Event()
    return go, After(lambda: go.wait(PATIENCE_SECONDS), step)


def test_a_paste_and_a_resize_lose_nothing_and_no_typed_key_answers_the_gate(installed, models):
    go, first = held(Shell("echo '\x1b]0;title\x07'"))
    go_on, verdict = held(approve())
    models.implementer.will(first, models.implementer.write("a.py", "a = 2\n"), done())
    models.reviewer.will(verdict)

    with at_work(installed) as terminal:
        wait_until(lambda: models.implementer.requests)
        terminal.type("\x1b[200~One line\rAnother line\x1b[201~ and")
        shows(terminal, "Another line and")
        termios.tcsetwinsize(terminal.descriptor, (24, 50))
        terminal.type(" the rest\r")
        shows(terminal, "1 message waiting for the implementer")
        go.set()
        shows(terminal, "The implementer has your words: One line")
        wait_until(lambda: models.reviewer.requests)
        terminal.type("a")
        go_on.set()
        shows(terminal, "Not sent: a")
        shows(terminal, "[a]pprove")
        assert b"\x1b]0;" not in terminal.received and "$ shell echo" in "\n".join(terminal.lines())
        assert termios.tcgetattr(terminal.descriptor)[3] & termios.ICANON
        terminal.enter("d")
        terminal.wait_for()

    assert installed.look("status", "job").status == "approval_required"
    message = r"One line\nAnother line and the rest"
    assert models.implementer.requests[-1].count(message) == 1
    assert [request.count(message) for request in models.reviewer.requests] == [1]


@pytest.mark.parametrize("ending", ["Ctrl+C", "a closed terminal"])
def test_what_was_sent_outlasts(ending, installed, models):
    go, first = held(done())
    models.implementer.will(first, models.implementer.write("a.py", "a = 2\n"), done())
    models.reviewer.will(approve())

    with at_work(installed) as terminal:
        wait_until(lambda: models.implementer.requests)
        if ending == "Ctrl+C":
            terminal.type("Mind the footer\r\x03")
            terminal.wait_for()
            assert "Your words are recorded" in "\n".join(terminal.lines())
            assert termios.tcgetattr(terminal.descriptor)[3] & termios.ICANON
        else:
            terminal.type("Mind the footer\r")
            shows(terminal, "1 message waiting")
            terminal.close()
        terminal.process.wait(PATIENCE_SECONDS)
    go.set()

    assert Workspace(installed.root).tasks.load("job").halt.code == "INTERRUPTED"
    assert installed.look("resume", "job").status == "approval_required"
    assert models.implementer.requests[-1].count("Mind the footer") == 1
