"""The six model APIs, and an endpoint of the user's own, against the scripted model."""

import json
import time

import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.providers.api import retries
from rolemux.providers.protocol import ModelTurn, Notice
from rolemux.tasks.roles import Profile
from tests.providers.conformance import Conformance
from tests.providers.harness import DONE
from tests.support.model_apis import ApiHarness, key_of
from tests.support.model_server import Call, Fail, Reply, Say


class ApiConformance(ApiHarness, Conformance):
    on_the_wire = ('"reasoning_effort":"low"', '"temperature":0.3', '"max_tokens":77')

    def test_effort_temperature_and_limit_are_sent(self):
        self.script(Reply(DONE))

        self.run(profile=Profile(self.name, self.model, effort="low", temperature=0.3, max_tokens=77))

        sent = json.dumps(json.loads(self.requests()[0]), separators=(",", ":"))
        assert [setting for setting in self.on_the_wire if setting not in sent] == []

    def test_an_unknown_speed_is_refused_before_any_request(self):
        failure = self.run(profile=Profile(self.name, self.model, speed="ludicrous")).failure

        assert "ludicrous" in failure.message and self.requests() == []

    def test_only_its_own_key_is_sent(self, monkeypatch):
        monkeypatch.setenv("OPENAI_ORG_ID", "dummy-openai-organization")
        monkeypatch.setenv(
            "OPENAI_CUSTOM_HEADERS", "X-Key: dummy-openai-gate\nauthorization: dummy-openai-key"
        )
        self.script(Reply(DONE))

        self.run()

        headers = " ".join(self.server.requests[0].headers.values())
        assert headers.count("dummy-") == headers.count(f"dummy-{self.name}-")
        assert (key_of(self.name) in headers) == (self.provider().auth().billing == "api_key")

    def test_prose_under_a_schema_is_passed_on_and_can_be_repaired(self):
        self.script(Say("All done, I think."), Reply({"status": 7}))
        first = self.run()

        second = self.run("Reply as JSON.", session=first.session)

        assert (first.reply, json.loads(second.reply)) == ("All done, I think.", {"status": 7})
        assert len(self.requests()) == 2

    def test_a_stream_that_breaks_off_is_not_taken_for_whole(self, monkeypatch):
        self.script(Say("Whole."), Say("Broken off"))
        whole, send = self.run(schema=None), self.server.RequestHandlerClass._send

        def break_off(handler, status, text, headers):
            said = max(text.index("Broken off"), text.find('"delta": "Broken off'))
            kept = text[: text.index("\n\n", said) + 2]
            send(handler, status, kept.replace(', "finishReason": "STOP"', ""), headers)

        monkeypatch.setattr(self.server.RequestHandlerClass, "_send", break_off)
        broken = self.run(schema=None)

        assert whole.all(Notice) == [] and (broken.failure or broken.last(Notice).code == "OUTPUT_CUT")

    def test_a_rate_limit_says_when_to_retry(self):
        self.script(Fail(429, headers={"retry-after": "3600"}), Reply(DONE))
        before = time.time()

        failure = self.run().failure

        assert before + 3600 <= failure.retry_at <= time.time() + 3600 and len(self.requests()) == 1

    def test_a_short_limit_and_an_overload_are_waited_out(self, monkeypatch):
        monkeypatch.setattr(retries, "pause_after_overload", lambda lasted, advised: advised or 0)
        self.script(
            Fail(429, headers={"retry-after-ms": "100"}), Fail(529), Fail(503), Fail(502), Reply(DONE)
        )

        events = self.run()

        assert json.loads(events.reply) == DONE and events.all(ModelTurn) == [ModelTurn(self.model)]
        assert self.server.requests[1].at - self.server.requests[0].at >= 0.1

    @pytest.mark.parametrize("fault", [Fail(500), Fail(408), Fail(400, headers={"x-should-retry": "true"})])
    def test_one_fault_is_retried(self, monkeypatch, fault):
        monkeypatch.setattr(retries, "FAULT_PAUSES", (0, 0))
        self.script(fault, Reply(DONE))

        assert json.loads(self.run().reply) == DONE and len(self.requests()) == 2

    @pytest.mark.parametrize("sent", [b"", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nda"])
    def test_a_dropped_connection_is_retried(self, monkeypatch, sent):
        monkeypatch.setattr(retries, "FAULT_PAUSES", (0, 0))
        handler = self.server.RequestHandlerClass

        def drop_once(request):
            monkeypatch.setattr(handler, "do_POST", answer)
            request.rfile.read(int(request.headers["Content-Length"]))
            request.wfile.write(sent)
            request.close_connection = True

        answer = handler.do_POST
        monkeypatch.setattr(handler, "do_POST", drop_once)
        self.script(Reply(DONE))

        assert json.loads(self.run().reply) == DONE

    def test_it_lists_models_without_calling_one(self):
        self.script(Reply(DONE))

        assert [model.id for model in self.provider().models()] == [self.model]
        assert self.provider().auth().state == "ready" and self.requests() == []


class TestOpenAi(ApiConformance):
    name = "openai"
    on_the_wire = ('"reasoning_effort":"low"', '"temperature":0.3', '"max_completion_tokens":77')


class TestOpenAiResponses(ApiConformance):
    name = "openai"
    model = "gpt-5.6-sol"
    on_the_wire = ('"effort":"low"', '"temperature":0.3', '"max_output_tokens":77')

    def writing(self, path, text):
        """By name, since the server takes a client of this API that offers no `write_file` for Codex."""
        return [Call("write_file", {"path": str(path), "content": text})]


class TestAnthropic(ApiConformance):
    name = "anthropic"
    on_the_wire = ('"effort":"low"', '"temperature":0.3', '"max_tokens":77')


class TestGoogle(ApiConformance):
    name = "google"
    on_the_wire = ('"LOW"', '"temperature":0.3', '"maxOutputTokens":77')

    def test_it_asks_the_version_that_has_the_preview_models(self):
        self.script(Reply(DONE))

        assert self.run().reply and self.server.requests[0].path.startswith("/v1beta/")


class TestOllama(ApiConformance):
    name = "ollama"


class TestLmStudio(ApiConformance):
    name = "lmstudio"


class TestOpenRouter(ApiConformance):
    name = "openrouter"
    on_the_wire = ('"effort":"low"', '"temperature":0.3', '"max_tokens":77')


class TestNamedEndpoint(ApiConformance):
    name = "my-gateway"

    def settings(self):
        return ProviderSettings(kind="openai", base_url=f"{self.server.url}/v1")
