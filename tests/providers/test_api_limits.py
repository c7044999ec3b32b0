"""A full context, an overload that lasts, and the last request that a budget allows."""

import json
from functools import partial

import pytest

from rolemux.providers.api import retries
from rolemux.providers.protocol import NextRequest, Notice, TextDelta
from rolemux.tasks.scope import Scope
from tests.providers.harness import DONE
from tests.support.model_apis import ApiHarness, streamed
from tests.support.model_server import Call, Fail, Reply, Say, Verbatim, Write

OVERFLOWS = {
    "older llama.cpp": Fail(500, {"type": "exceed_context_size_error", "message": "No."}),
    "llama.cpp in mid-answer": Verbatim(
        'data: {"error": {"message": "Context size has been exceeded."}}\n\n'
    ),
    "LM Studio": Verbatim('{"error": "Cannot truncate prompt with n_keep (11378) >= n_ctx (4096)"}', 400),
    "LM Studio, streamed": Verbatim(
        'event: error\ndata: {"error": {"message": "It is loaded with context length of only 4096"}}\n\n'
    ),
    "vLLM": Fail(
        400, {"message": "The prompt (length 5000) is longer than the maximum model length of 4096."}
    ),
    "a proxy": Verbatim("Request Entity Too Large", 413),
}
OVERLOADED = 'data: {"error": {"code": 503, "message": "Overloaded"}}\n\n'


class TestContext(ApiHarness):
    name = "lmstudio"

    def fits(self, characters):
        """The model refuses a request whose messages are longer."""
        take = self.server.take

        def refuse_or_take(request):
            return (
                OVERFLOWS["vLLM"] if len(json.dumps(request.body["messages"])) > characters else take(request)
            )

        self.server.take = refuse_or_take

    @pytest.mark.parametrize("server", OVERFLOWS)
    def test_each_servers_overflow_is_too_large(self, server):
        self.script(OVERFLOWS[server])

        assert self.run().failure.code == "TOO_LARGE" and len(self.requests()) == 1

    def test_old_results_make_room_for_the_latest(self):
        self.fits(8000)
        for name in "abc":
            (self.root / name).write_text(name * 3000)
        self.script(*(Call("read_file", {"path": name}) for name in "abc"), Reply(DONE))

        events = self.run("About apples.")

        assert json.loads(events.reply) == DONE and [each.code for each in events.all(Notice)] == [
            "CONTEXT_FULL"
        ]
        assert [name * 3000 in self.requests()[-1] for name in "abc"] == [False, True, True]

    def test_a_long_session_keeps_its_prompts_replies_and_files(self):
        self.fits(8000)
        session = None
        for turn in range(4):
            files = [self.root / f"src/{turn}{name}.py" for name in "ab"]
            self.script(
                *(Write(file, "x" * 3000) for file in files), Reply(DONE | {"summary": f"Reply {turn}."})
            )
            events = self.run(f"Prompt {turn}.", session=session, write_scope=Scope(("src",)))
            session = events.session
            assert events.reply and all(file.read_text() == "x" * 3000 for file in files)

        assert all(f"Prompt {turn}." in self.requests()[-1] for turn in range(4))
        assert all(f"Reply {turn}." in self.requests()[-1] for turn in range(3))
        messages = self.server.requests[-1].body["messages"]
        calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        assert calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]

    def test_a_prompt_is_never_cut_and_failing_costs_no_history(self):
        self.fits(8000)
        (self.root / "a").write_text("a" * 3000)
        self.script(Call("read_file", {"path": "a"}), Reply(DONE), Reply(DONE))
        session = self.run().session

        assert self.run("diff " * 2000, session=session).failure.code == "TOO_LARGE"
        del self.server.take

        assert self.run(session=session).reply and "a" * 3000 in self.requests()[-1]


class TestWaiting(ApiHarness):
    name = "lmstudio"

    @pytest.fixture(autouse=True)
    def _pauses(self, monkeypatch):
        self.slept = []

        async def sleep(seconds):
            self.slept.append(seconds)

        monkeypatch.setattr(retries, "AsyncRetrying", partial(retries.AsyncRetrying, sleep=sleep))

    def test_an_overload_is_waited_for_as_long_as_an_agent_clis(self):
        self.script(*[Fail(529)] * 40)

        assert self.run().failure.code == "PROVIDER_UNAVAILABLE"
        assert self.slept == [2, 2, 4, 8, 16, 32, 56]

    def test_short_waits_count_together(self):
        self.script(*[Fail(429, headers={"retry-after": "50"})] * 40)

        assert self.run().failure.retry_at and self.slept == [50, 50]

    @pytest.mark.parametrize(
        ("fault", "requests"),
        [(Fail(500), 3), (Fail(500, headers={"x-should-retry": "false"}), 1), (Fail(400), 1)],
    )
    def test_a_fault_that_lasts_soon_ends_the_turn(self, fault, requests):
        self.script(*[fault] * 40)

        assert self.run().failure.code == "PROVIDER_UNAVAILABLE" and len(self.requests()) == requests

    def test_an_empty_account_is_not_waited_for(self):
        self.script(Fail(429, {"code": "insufficient_quota", "message": "Pay."}), Reply(DONE))

        assert self.run().failure.code == "RATE_LIMITED"

    @pytest.mark.parametrize(
        ("status", "words"),
        [
            (400, "Your credit balance is too low to access the API."),
            (400, "You have reached your specified workspace API usage limits."),
            (400, "You're out of extra usage."),
            (400, "Budget has been exceeded! Current cost: 11"),
            (402, "Pay first."),
            (403, "Key limit exceeded (monthly limit)."),
            (429, "Your project has exceeded its monthly spending cap."),
        ],
    )
    def test_a_spent_quota_is_a_usage_limit_under_any_status(self, status, words):
        self.script(Fail(status, {"message": words}), Reply(DONE))

        assert self.run().failure.code == "RATE_LIMITED" and not self.slept

    def test_a_quota_of_one_minute_is_waited_out(self):
        self.script(Fail(429, {"message": "Quota exceeded for requests per minute."}), Reply(DONE))

        assert json.loads(self.run().reply) == DONE

    def test_an_overload_in_mid_stream_is_retried_unless_text_was_shown(self):
        broken = Verbatim(streamed({"content": "Half"}).body.split("\n\n")[0] + "\n\n" + OVERLOADED)
        self.script(broken, Reply(DONE), broken, Say("Half again."))

        assert json.loads(self.run().reply) == DONE
        shown = self.run(schema=None)
        assert shown.failure and shown.all(TextDelta) == [TextDelta("Half")]

    def test_no_request_follows_a_stop(self):
        self.script(Call("list_directory", {}), Reply(DONE))
        turn = self.turn()

        for event in self.provider().run(turn):
            if event == NextRequest():
                turn.stop.set()

        assert len(self.requests()) == 1
