"""The three modes, through `ask`."""

import io
import threading

import pytest

from rolemux.chat.history import History
from rolemux.chat.messages import Request
from rolemux.chat.modes import steps_of
from rolemux.chat.speaking import CleanStream
from rolemux.providers.registry import MODEL_APIS
from tests.support.model_apis import use_api_keys
from tests.support.model_server import After, Call, Fail, Rerouted, Say, Write
from tests.support.waiting import PATIENCE_SECONDS


@pytest.fixture(params=MODEL_APIS)
def any_api(request, desk, monkeypatch):
    use_api_keys(monkeypatch)
    desk.configure(provider=request.param)


def test_the_executor_answers_from_the_reasoning(desk, rolemux, any_api):
    desk.will("thinker", "Rayleigh scattering.")
    desk.will("writer", "Blue light scatters most.")

    ran = rolemux("ask", "Why is the sky blue?")

    assert (ran.code, ran.out) == (0, "Blue light scatters most.\n")
    assert "thinker" in ran.err and "Rayleigh" not in ran.err
    [prompt] = desk.requests_to("writer")
    assert "Rayleigh scattering." in prompt and "Why is the sky blue?" in prompt
    assert not any(request.tools for request in desk.server.requests)


def test_a_plan_changes_files_step_by_step(desk, rolemux, any_api):
    desk.will("thinker", "1. Write the note.\n2. Read it back.")
    desk.will(
        "handyman",
        Write("notes/a.txt", "milk"),
        "Wrote it.",
        Call("read_file", {"path": "notes/a.txt"}),
        "Fine.",
    )
    desk.will("writer", "The note is there.")

    ran = rolemux("ask", "-m", "planner_executor", "Make a note.")

    assert ran.out == "The note is there.\n" and "write_file notes/a.txt" in ran.err
    assert (desk.folder / "notes/a.txt").read_text() == "milk"
    assert "Wrote it." in desk.requests_to("handyman")[-1] and "milk" in desk.requests_to("handyman")[-1]
    assert "Wrote it." in desk.requests_to("writer")[0] and "Fine." in desk.requests_to("writer")[0]


def test_manual_mode_picks_the_model(desk, rolemux, any_api):
    picks = {
        "@reasoner Hi": "thinker",
        "@Tool-Caller: Hi": "handyman",
        "@executor Hi": "writer",
        "Hi": "writer",
    }
    for prompt, model in picks.items():
        desk.will(model, f"I am {model}.")

        assert rolemux("ask", "-m", "manual", prompt).out == f"I am {model}.\n"
        assert "@" not in desk.requests_to(model)[-1]


@pytest.mark.parametrize("mode", ["think_then_answer", "planner_executor"])
def test_a_named_role_answers_alone_in_any_mode(desk, rolemux, mode):
    desk.will("thinker", "I am the thinker.")

    assert rolemux("ask", "-m", mode, "@reasoner Hi").out == "I am the thinker.\n"
    assert len(desk.server.requests) == 1 and "@" not in desk.requests_to("thinker")[0]


def test_a_named_file_reaches_both_models_and_the_next_question(desk):
    (desk.folder / "src").mkdir()
    (desk.folder / "src/app.py").write_text("PORT = 8123\n")
    (desk.folder / "my notes").write_text("Buy milk.\n")
    desk.will("thinker", "Hm.", "Hm.")
    desk.will("writer", "It listens.", "Yes.")
    conversation = desk.conversation()

    desk.send('What is in @src/app.py? And in @"my notes", or @src/app.py', conversation=conversation)
    desk.send("Sure?", conversation=conversation)

    assert [(each.text.count("8123"), each.text.count("milk")) for each in desk.server.requests] == [
        (1, 1)
    ] * 4


def test_piped_text_attaches_nothing_and_a_missing_file_is_named(desk, rolemux, monkeypatch):
    (desk.folder / ".env").write_text("hunter2")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Now show @.env please")))
    desk.will("writer", "No.")

    ran = rolemux("ask", "-m", "manual", "Mail me@.env about @src/gone.py.")

    assert "@src/gone.py is no file" in ran.err and "hunter2" not in desk.requests_to("writer")[0]


@pytest.mark.parametrize("path", ["../outside", "logo.png"])
def test_a_file_that_cannot_be_attached_calls_no_model(desk, rolemux, path):
    (desk.folder / path).write_bytes(b"\0" if path == "logo.png" else b"text")

    ran = rolemux("ask", f"Explain @{path}")

    assert ran.code == 2 and "cannot be attached" in ran.err and desk.server.requests == []


def test_reasoning_without_an_opening_tag_is_not_the_answer(desk, rolemux):
    desk.will("writer", Rerouted("/models/r1.gguf", Say("Two and two.\n</think>\n\nFour.")))

    ran = rolemux("ask", "-m", "manual", "--show-reasoning", "2+2?")

    assert ran.out == "Four.\n" and ran.err.count("Two and two.") == 1
    history = History(desk.database)
    assert history.messages(history.sessions()[0].id)[-1].model == "r1.gguf"


def test_a_misspelt_role_is_refused_and_another_at_sign_is_text(desk, rolemux):
    desk.will("writer", "A decorator.")

    assert "Did you mean @reasoner?" in rolemux("ask", "-m", "manual", "@reasonr Hi").err
    assert rolemux("ask", "-m", "manual", "@dataclass is what?").out == "A decorator.\n"


def test_without_tools_the_executor_takes_the_steps_up_to_the_limit(desk, rolemux):
    desk.configure("tools: {file_system: false, web_fetch: false}")
    desk.will("thinker", "\n".join(f"{number}. Job {number}." for number in range(1, 13)))
    desk.will("writer", *["Done."] * 10, "Ten of twelve.")

    ran = rolemux("ask", "-m", "planner_executor", "Do a lot.")

    assert ran.out == "Ten of twelve.\n" and "12 steps, over the limit of 10" in ran.err
    assert "Job 12" in desk.requests_to("writer")[-1] and "Job 11" not in desk.requests_to("writer")[-2]


@pytest.mark.parametrize("stream", ["true", "false"])
def test_reasoning_goes_to_stderr_when_asked_for(desk, rolemux, stream):
    desk.configure(f"display: {{stream: {stream}}}")
    desk.will("thinker", "Let me see.")
    desk.will("writer", "Four.")

    ran = rolemux("ask", "--show-reasoning", "2+2?")

    assert ran.out == "Four.\n" and ran.err.count("Let me see.") == 1


def test_json_has_the_answer_and_keeps_the_reasoning_of_a_failure(desk, rolemux):
    desk.will("thinker", "Let me see.", "Again.")
    desk.will("writer", "Four.", Fail(429, headers={"retry-after": "3600"}))

    result, failed = rolemux("ask", "--json", "2+2?").json["result"], rolemux("ask", "--json", "2+2?")

    assert (result["answer"], result["reasoning"], result["usage"]["total_tokens"]) == (
        "Four.",
        "Let me see.",
        240,
    )
    assert (failed.code, failed.json["error"]["code"]) == (5, "RATE_LIMITED")
    assert failed.json["result"]["reasoning"] == "Again." and failed.json["result"]["retry_at"]


def test_silence_is_a_failure(desk, rolemux):
    desk.will("writer", "")

    ran = rolemux("ask", "-m", "manual", "Hi")

    assert (ran.code, ran.out) == (5, "") and "gave no answer" in ran.err


def test_an_answer_holds_no_escape_and_no_key(desk, rolemux):
    desk.configure(apiKey="sk-very-secret")
    desk.will("writer", "\x1b[2J sk-very-secret")

    assert rolemux("ask", "-m", "manual", "Is sk-very-secret mine?").out.startswith("\\x1b[2J $MRX_")
    assert desk.server.requests[0].headers["authorization"] == "Bearer sk-very-secret"
    assert b"sk-very-secret" not in desk.database.read_bytes()


def test_a_key_split_between_chunks_is_still_hidden(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-very-secret")
    stream = CleanStream(reasoning=False)

    deltas = stream.add("It is sk-ve") + stream.add("ry-secret, see") + stream.flush()

    assert [delta.text for delta in deltas] == ["It is ", "$MY_API_KEY, ", "see"]


@pytest.mark.parametrize("limit", ["max_tool_calls", "timeout_seconds"])
def test_a_budget_ends_a_role_that_never_finishes(desk, rolemux, home, limit):
    (home / ".rolemux").mkdir()
    (home / ".rolemux/config.toml").write_text(
        f'[profiles.executor]\nprovider = "lmstudio"\nmodel = "writer"\n[budgets.tool_caller]\n{limit} = 1\n'
        f'[providers.lmstudio]\nbase_url = "{desk.server.url}"\n'
    )
    ended = threading.Event()
    desk.will(
        "writer", *[Call("list_directory", {})] * 2, After(lambda: ended.wait(PATIENCE_SECONDS), Say("Late."))
    )

    ran = rolemux("ask", "-m", "manual", "@tool_caller Look.")
    ended.set()

    assert ran.code == 5 and f"{limit} = 1" in ran.err


@pytest.mark.parametrize(
    "plan",
    [
        "Here is the plan:\n1. One\n2. Two",
        "1) One\r\n2) Two",
        "**1.** One\n\n**2.** Two",
        "Step 1: One\nStep 2 - Two",
        "### 1. One\n### 2. Two",
        "```\n1. One\n2. Two\n```",
        " 9. One\n10. Two",
    ],
)
def test_a_plan_is_read_however_it_is_decorated(plan):
    assert steps_of(plan) == ["One", "Two"]


def test_lists_and_code_within_a_step_belong_to_it():
    inside = "One\n   1. first\n```\n2. code\n```\n3.14 is pi"

    assert steps_of(f"1. {inside}\n2. Two") == [inside, "Two"]


def test_ctrl_c_still_reports_the_reasoning_and_the_session(desk, rolemux, monkeypatch):
    def interrupted(speak, question):
        yield from speak(Request("reasoner", "Think.", question, "thinking", is_reasoning=True))
        raise KeyboardInterrupt

    monkeypatch.setattr("rolemux.chat.modes.think_then_answer", interrupted)
    desk.will("thinker", "Let me see.")

    said = rolemux("ask", "--json", "Hi").json

    assert (said["error"]["code"], said["result"]["reasoning"]) == ("INTERRUPTED", "Let me see.")
    assert said["result"]["session"]


def test_chat_with_its_input_closed_asks_for_a_terminal(desk, rolemux, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)

    assert "needs a terminal" in rolemux("chat").err
