"""Histories, failures and addresses of the model APIs."""

import json
import socket

import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.providers.api.endpoint import find_endpoint
from rolemux.providers.naming import is_same_model
from rolemux.providers.protocol import ModelTurn, ToolCall
from rolemux.providers.protocol import Reply as Replied
from rolemux.providers.registry import create_provider
from rolemux.tasks.roles import Profile
from rolemux.tasks.scope import Scope
from tests.providers.harness import DONE, Heard
from tests.support.model_apis import ApiHarness, key_of
from tests.support.model_server import Call, Fail, Reply, Rerouted, Say, Write


class TestSessions(ApiHarness):
    name = "openai"

    def test_a_turn_closed_before_a_tool_ran_resumes_with_that_call_settled(self):
        self.script(Write(self.root / "src/a.py", "a = 2\n"), Reply(DONE))
        events, heard = self.provider().run(self.turn("About apples.", write_scope=Scope(("src",)))), Heard()
        while not heard.all(ToolCall):
            heard.append(next(events))
        events.close()

        resumed = self.run("Go on.", session=heard.session)

        assert json.loads(resumed.reply) == DONE and (self.root / "src/a.py").read_text() == "a = 1\n"
        messages = self.server.requests[-1].body["messages"]
        assert [each["role"] for each in messages] == ["system", "user", "assistant", "tool", "user"]
        assert "interrupted" in messages[3]["content"]

    def test_a_prompt_that_failed_is_kept_once(self):
        self.script(Fail(400), Reply(DONE))
        failed = self.run("About apples.")

        self.run("About apples.", session=failed.session)

        assert self.requests()[-1].count("About apples.") == 1

    def test_a_session_id_is_never_a_path_and_a_damaged_history_is_lost(self):
        self.script(Reply(DONE))
        session = self.run().session
        file = self.folder / "transcripts" / f"{session}.json"

        assert self.run(session=f"../transcripts/{session}").failure.code == "SESSION_LOST"
        file.write_text("[{")
        assert self.run(session=session).failure.code == "SESSION_LOST"

    def test_the_key_reaches_neither_the_history_nor_a_message(self):
        key = key_of("openai")
        (self.root / ".env").write_text(key)
        self.script(Call("read_file", {"path": ".env"}), Fail(401, {"message": f"Bad key {key}"}))

        failure = self.run().failure

        assert "Bad key $OPENAI_API_KEY" in failure.message
        assert all(key not in file.read_text() for file in (self.folder / "transcripts").iterdir())

    def test_without_a_key_nothing_is_sent(self, monkeypatch):
        monkeypatch.delenv("OPENAI_API_KEY")

        assert self.run().failure.code == "AUTH_REQUIRED" and self.requests() == []
        assert "OPENAI_API_KEY" in self.provider().auth().remedy

    def test_silence_is_no_reply(self):
        self.script(Say(""))

        assert self.run().all(Replied) == []

    def test_a_prompt_over_the_context_is_too_large(self):
        self.script(Fail(400, {"code": "context_length_exceeded", "message": "Too long."}))

        assert self.run().failure.code == "TOO_LARGE"

    def test_a_deployment_of_any_name_works_once_its_model_is_named(self):
        self.script(
            *(Rerouted(model, Reply(DONE)) for model in ("gpt-4o-2024-08-06",) * 2 + ("gpt-4o-mini",))
        )
        named = ProviderSettings(base_url=self.server.url, aliases={self.model: "gpt-4o"})

        unnamed = self.run()
        expected, other = (Heard(create_provider("openai", named).run(self.turn())) for _ in range(2))

        assert f'aliases = {{ "{self.model}" = "gpt-4o-2024-08-06" }}' in unnamed.failure.message
        assert expected.reply and expected.all(ModelTurn) == [ModelTurn("gpt-4o-2024-08-06")]
        assert other.failure.code == "MODEL_MISMATCH"

    def test_fast_is_the_priority_tier(self):
        self.script(Reply(DONE))

        self.run(profile=Profile(self.name, self.model, speed="fast"))

        assert self.server.requests[0].body["service_tier"] == "priority"

    def test_a_setting_that_the_model_lacks_is_refused(self):
        provider = create_provider("anthropic", self.settings())
        for setting in ({"temperature": 0.3}, {"speed": "fast"}):
            turn = self.turn(profile=Profile("anthropic", "claude-sonnet-5", **setting))

            assert f"has no {next(iter(setting))}" in Heard(provider.run(turn)).failure.message

    def test_a_server_that_is_down_is_named_with_its_remedy(self):
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            provider = create_provider("ollama", ProviderSettings(base_url=url))

            assert "ollama serve" in Heard(provider.run(self.turn())).failure.message
            assert provider.auth().state == "unreachable"
            with pytest.raises(RoleMuxError, match="ollama serve"):
                provider.models()


@pytest.mark.parametrize(
    ("asked", "served", "same"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("gpt-5.6", "gpt-5.6-sol", True),
        ("claude-opus-4-0", "claude-opus-4-20250514", True),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022", True),
        ("anthropic/claude-sonnet-4.5", "anthropic/claude-4.5-sonnet-20250929", True),
        ("gemini-flash-latest", "models/gemini-2.5-flash-preview-09-2025", True),
        ("qwen3", "qwen3:latest", True),
        ("qwen/qwen3-14b:free", "qwen/qwen3-14b", True),
        ("openrouter/auto", "openai/gpt-4o", True),
        ("local", "/models/smol.gguf", True),
        ("local", "ggml-org/gemma-3-1b-it-GGUF:Q4_K_M", True),
        ("openai/gpt-4o:online", "openai/gpt-4o", True),
        ("anthropic/claude-3.7-sonnet:thinking:online", "anthropic/claude-3.7-sonnet", True),
        ("openai/gpt-4o@preset/reviews", "openai/gpt-4o", True),
        ("prod-sonnet", "claude-sonnet-4-5-20250929", True),
        ("acme-gpt4o-eu", "gpt-4o-2024-08-06", True),
        ("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929", True),
        ("gpt-oss:120b-cloud", "gpt-oss:120b", True),
        ("glm-4.6:cloud", "glm-4.6", True),
        ("qwen/qwen3-8b@q4_k_m", "qwen/qwen3-8b", True),
        ("openai/gpt-oss-120b:fireworks-ai", "openai/gpt-oss-120b", True),
        ("gpt-41-mini", "gpt-4.1-mini-2025-04-14", True),
        ("gpt-41", "gpt-4o", False),
        ("gpt-oss:120b-cloud", "gpt-oss:20b", False),
        ("acme/coder:32b", "acme/coder:7b", False),
        ("prod-sonnet", "claude-haiku-4-5", False),
        ("acme-gpt4o-eu", "gpt-4o-mini", False),
        ("gpt-5.6-sol", "gpt-5.6-luna", False),
        ("fable", "claude-opus-5", False),
        ("coder-v1", "coder-v2", False),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", False),
        ("claude-opus-4", "claude-opus-4-1-20250805", False),
        ("claude-opus-4-5", "claude-opus-5-4", False),
        ("claude-opus-4-5", "claude-sonnet-4-5", False),
        ("qwen3:14b", "qwen3:8b", False),
    ],
)
def test_an_alias_is_not_another_model(asked, served, same):
    assert is_same_model(asked, served) == same


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("ollama", "http://box:11434/", "http://box:11434/v1"),
        ("ollama", "http://box:11434/v1", "http://box:11434/v1"),
        ("ollama", "box", "http://box:11434/v1"),
        ("lmstudio", "http://box:1234", "http://box:1234/v1"),
        ("openai", "https://box/openai/deployments/x", "https://box/openai/deployments/x"),
        ("anthropic", "https://box/v1", "https://box"),
        ("google", "https://box/v1beta/", "https://box"),
    ],
)
def test_an_address_works_with_its_version_or_without(name, written, meant):
    assert find_endpoint(name, ProviderSettings(base_url=written), {}).url == meant
