"""The picker, driven by keys."""

import asyncio
import os
import pty
import select
import subprocess
import sys
import termios
from contextlib import contextmanager
from pathlib import Path

from textual import events
from textual.widgets import OptionList, Static

from rolemux.config.files import global_file, load_config
from rolemux.config.schema import Config
from rolemux.providers import catalog
from rolemux.tasks.roles import Profile
from rolemux.tui.picker import picker
from tests.config.test_files import PLANNER, write_global
from tests.support.stand_in_codex import codex as codex
from tests.support.waiting import PATIENCE_SECONDS, wait_until


def shown(app):
    texts = [str(each.content) for each in app.query(Static) if each.display]
    return "\n".join([*texts, *(str(option.prompt) for option in app.query_one(OptionList).options)])


def press(app, keys):
    """Keys by name; a word after an apostrophe is typed."""
    for word in keys.split():
        for key in word[1:] if word.startswith("'") else [word]:
            app.post_message(events.Key(key, key if len(key) == 1 else None))


def picked(*script, role=None):
    """The script alternates between a text to wait for and what to do then: keys, or a function."""

    async def drive(app):
        async with app.run_test(size=(80, 24)), asyncio.timeout(PATIENCE_SECONDS):
            for expected, action in zip(script[::2], script[1::2], strict=True):
                while expected not in shown(app):
                    await asyncio.sleep(0.01)
                assert "Role: " in shown(app)
                action() if callable(action) else press(app, action)
            await app.workers.wait_for_complete()
        return app.return_value

    return asyncio.run(drive(picker(global_file(), Path.home(), role, None)))


def profile(model, effort=None, speed=None, provider="codex"):
    return {"provider": provider, "model": model, "effort": effort, "speed": speed}


def test_a_new_user_is_led_from_role_to_role_and_can_step_back(codex):
    changes = picked(
        *("not set", "enter", "Role: Planner", "enter", "luna", "'lu enter"),
        *("Step 3 of 4: Effort\nProvider: codex  ·  Model: luna", "escape", "Step 2", "up enter"),
        *("Model: sol", "'hi enter", "Effort: high", "down enter", "codex/sol high fast", "enter"),
        *("Role: Implementer", "enter", "luna", "down enter enter enter", "codex/luna", "'safety enter"),
        *("Current (5)", "'unl enter", "unlimited", "end enter"),
    )

    profiles = {"planner": profile("sol", "high", "fast"), "implementer": profile("luna")}
    assert changes == {"profiles": profiles, "review_max_rounds": 0}


def test_a_reviewer_that_was_set_apart_can_follow_the_reviewer_again(codex):
    write_global(PLANNER.replace("planner", "code_reviewer"))

    changes = picked("Overview", "'code enter", "Same as reviewer", "end enter", "Overview", "end enter")

    assert changes == {"profiles": {"code_reviewer": None}}


def test_leaving_with_changes_asks_first(codex):
    script = ("Overview", "'safety enter '10 enter", "10 rounds", "escape", "unsaved", "'discard enter")

    assert picked(*script) is None


def test_a_slow_provider_can_be_left(codex):
    codex.slow.touch()

    assert (
        picked(
            "Step 1", "enter", "(discovering)\nProvider: codex", "escape", "Step 1", "escape", role="planner"
        )
        is None
    )


def test_a_cached_model_that_is_gone_is_caught_before_saving(codex):
    catalog.discover("codex", Config())
    codex.offers("terra")
    codex.slow.touch()

    changes = picked(
        *("Step 1", "enter", "luna", "enter enter enter", "(verifying)\nProvider: codex", codex.slow.unlink),
        *("sol is no longer offered", "enter enter enter"),
        role="reviewer",
    )

    assert changes == {"profiles": {"reviewer": profile("terra")}}


def test_an_api_without_a_key_says_so_and_takes_a_typed_name(codex):
    changes = picked(
        *("Step 1", "'openai enter", "Set OPENAI_API_KEY", "down enter", "Type a model's name", "'[b] enter"),
        *("[b] cannot be a model's name", "'gpt[1m] enter"),
        role="planner",
    )

    assert changes == {"profiles": {"planner": profile("gpt[1m]", provider="openai")}}


@contextmanager
def terminal(*arguments):
    """`configure` as a process on a terminal. Gives a function that waits for a text and then types."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [sys.executable, "-m", "rolemux", "configure", *arguments]
    process = subprocess.Popen(command, cwd=Path.home(), stdin=theirs, stdout=theirs, stderr=theirs)
    seen = bytearray()

    def has_shown(text):
        while text.encode() not in seen and select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 65536))
        return text.encode() in seen

    def when(text, keys=""):
        wait_until(lambda: has_shown(text))
        del seen[: seen.index(text.encode()) + len(text)]
        os.write(ours, keys.encode())

    try:
        yield when
        assert process.wait(PATIENCE_SECONDS) == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


def test_a_signed_out_provider_gets_the_terminal_for_its_login(codex, home):
    codex.signed_in.unlink()

    with terminal("--role", "plan-reviewer") as when:
        when("installed", "\r")
        when("(signing in)")
        when("Enter the code:", "1234\n")
        when("luna", "lun\rhigh\r\r")
        when("Saved")

    assert load_config(home).profile("plan_reviewer") == Profile("codex", "luna", "high")


def test_cancelling_writes_nothing(codex):
    with terminal() as when:
        when("not set", "safety\r10\r")
        when("10 rounds", "\x03")
        when("Nothing was written")

    assert not global_file().exists()


def test_a_short_terminal_keeps_room_for_the_choices():
    async def rows_for_choices(app):
        async with app.run_test(size=(40, 8)) as pilot, asyncio.timeout(PATIENCE_SECONDS):
            while "not set" not in shown(app):
                await asyncio.sleep(0.01)
            await pilot.pause()
            return app.query_one(OptionList).region.intersection(app.screen.region).height

    assert asyncio.run(rows_for_choices(picker(global_file(), Path.home(), None, None))) >= 4
