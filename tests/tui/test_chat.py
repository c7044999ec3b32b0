"""The chat screen, driven by keys."""

import asyncio
import functools
import io
import threading
import time

from rich.console import Console
from rich.markdown import Markdown
from textual import events
from textual.widgets import Static

from rolemux.tui.chat import ChatApp
from rolemux.tui.chat_widgets import Prompt, Speech
from tests.chat.conftest import desk as desk
from tests.support.model_server import After, Call, Fail, Say
from tests.support.waiting import PATIENCE_SECONDS


def on_screen(test):
    @functools.wraps(test)
    def run(desk):
        asyncio.run(test(desk))

    return run


def shown(app):
    widgets = app.screen.query(Static)
    visible = [each for each in widgets if all(node.display for node in each.ancestors_with_self[:-2])]
    console = Console(file=io.StringIO(), width=500, markup=False)
    for each in visible:
        console.print(each.content if isinstance(each.content, Markdown) else str(each.content))
    return console.file.getvalue()


async def until(pilot, condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, shown(pilot.app)
        await pilot.pause(0.02)


async def send(pilot, text, expecting=None):
    pilot.app.post_message(events.Paste(text))
    await until(pilot, lambda: pilot.app.query_one(Prompt).text == text)
    await pilot.press("enter")
    if expecting:
        await until(pilot, lambda: expecting in shown(pilot.app) and not pilot.app.is_busy)


@on_screen
async def test_an_exchange_shows_who_spoke_and_resumes(desk):
    desk.will("thinker", "Let me see.")
    desk.will("writer", "Use **List<String>** [bold]here[/].")
    async with (app := ChatApp(desk.conversation())).run_test() as pilot:
        await send(pilot, "Which\ntype [/]?", expecting="Use List<String> [bold]here[/].")

        assert "executor  lmstudio/writer" in shown(app) and "200 in, 40 out" in shown(app)
        assert "Which\\ntype" in desk.requests_to("thinker")[0] and "Let me see." not in shown(app)
        await pilot.press("ctrl+r")
        assert "Let me see." in shown(app)
        await pilot.press("ctrl+c")
        assert app.return_code == 0

    async with (resumed := ChatApp(desk.conversation(session=app.conversation.id[:6]))).run_test() as pilot:
        await until(pilot, lambda: "Use List<String>" in shown(resumed))
        assert "Which\ntype [/]?" in shown(resumed)


@on_screen
async def test_the_mode_changes_by_key_and_by_command(desk):
    desk.will("handyman", Call("list_directory", {"path": "."}), "It is empty.")
    async with (app := ChatApp(desk.conversation())).run_test() as pilot:
        for key, mode in (
            ("ctrl+m", "planner_executor"),
            ("ctrl+t", "manual"),
            ("shift+tab", "think_then_answer"),
        ):
            await pilot.press(key)
            assert f"{mode} ·" in shown(app)
        for character in "/mode man\r/reasoning\r":  # All at once, as over a slow link.
            app.post_message(events.Key("enter" if character == "\r" else character, character))
        await until(pilot, lambda: "manual ·" in shown(app) and "reasoning shown" in shown(app))

        await send(pilot, "@tool_caller Look.", expecting="It is empty.")

        assert "→ list_directory ." in shown(app)


@on_screen
async def test_a_failed_or_cancelled_turn_keeps_the_conversation(desk):
    asked, ended = threading.Event(), threading.Event()
    hang = After(lambda: (asked.set(), ended.wait(PATIENCE_SECONDS)), Say("Too late."))
    desk.will("writer", "Hello, Rex.", Fail(400), hang, "Still Rex.")
    async with ChatApp(desk.conversation("manual")).run_test() as pilot:
        await send(pilot, "I am Rex.", expecting="Hello, Rex.")
        await send(pilot, "Fail.", expecting="The executor failed.")
        await send(pilot, "Hang.")
        await until(pilot, asked.is_set)
        await send(pilot, "Too soon.")
        await until(pilot, lambda: pilot.app.query_one(Prompt).text == "Too soon.")
        await pilot.press("ctrl+u", "escape")
        await until(pilot, lambda: "Cancelled." in shown(pilot.app))
        ended.set()

        await send(pilot, "Who am I?", expecting="Still Rex.")

    assert "Hello, Rex." in desk.requests_to("writer")[-1]


@on_screen
async def test_a_long_reply_is_a_few_widgets_and_is_never_split_within_a_block(desk):
    part = "## Part {}\n\n1. one\n\n2. two\n\n```\n# code\n\n# more\n```\n\n"
    reply = "".join(part.format(number) for number in range(100))
    async with (app := ChatApp(desk.conversation())).run_test():
        await app.query_one("#log").mount(speech := Speech("executor", "", is_reasoning=False))

        for start in range(0, len(reply), 97):
            await speech.write(reply[start : start + 97])

        pieces = [each.content.markup for each in speech.query("Prose Static")]
        assert "\n".join(pieces) == reply and 1 < len(pieces) < 5
        assert all(piece.startswith(("## Part", "1. one", "```\n# code")) for piece in pieces)
