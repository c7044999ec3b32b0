"""llama.cpp's server: the real one if it is named, and always a replay of what build 9222 sent.

ROLEMUX_TEST_LLAMA_SERVER names the program, and ROLEMUX_TEST_GGUF the model: SmolLM2-135M-Instruct.
"""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.providers.protocol import ModelTurn, Notice, TextDelta
from rolemux.providers.registry import create_provider
from rolemux.tasks.roles import Profile
from tests.support.model_apis import ApiHarness
from tests.support.model_server import Verbatim
from tests.support.waiting import wait_until

PROGRAM, GGUF = (os.environ.get(f"ROLEMUX_TEST_{name}") for name in ("LLAMA_SERVER", "GGUF"))
RECORDED = Path(__file__).with_name("llama_server")


class LlamaServer(ApiHarness):
    name = "llama"

    def settings(self):
        return ProviderSettings(kind="openai", base_url=self.url)

    def ask(self, prompt):
        profile = Profile(self.name, self.model, temperature=0, max_tokens=12)
        return self.run(prompt, profile=profile, instructions="", schema=None, tools=())

    def test_its_stream_its_usage_and_its_overflow_are_read(self):
        answer, overflow = self.ask("What is the capital of France?"), self.ask("word " * 900)

        assert answer.reply.startswith("The capital of France is Paris.")
        assert "".join(delta.text for delta in answer.all(TextDelta)) == answer.reply
        assert (answer.spent().input_tokens, answer.spent().output_tokens) == (37, 12)
        assert answer.last(ModelTurn).model.endswith(".gguf") and answer.last(Notice).code == "OUTPUT_CUT"
        assert overflow.failure.code == "TOO_LARGE" and "512 tokens" in overflow.failure.message


class TestReplayed(LlamaServer):
    @pytest.fixture(autouse=True)
    def _replay(self, _world):
        self.url = self.server.url
        answer, overflow = ((RECORDED / name).read_text() for name in ("answer.sse", "overflow.json"))
        self.script(Verbatim(answer), Verbatim(overflow, 400))


@pytest.mark.skipif(
    not (PROGRAM and GGUF), reason="ROLEMUX_TEST_LLAMA_SERVER or ROLEMUX_TEST_GGUF is not set"
)
class TestReal(LlamaServer):
    @pytest.fixture(autouse=True)
    def _serve(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        options = f"--host 127.0.0.1 --port {port} -c 512 -t 1 -np 1 --jinja --offline"
        with subprocess.Popen([PROGRAM, "-m", GGUF, *options.split()]) as server:
            try:
                # It listens before the model is loaded, and answers 503 until then, which is waited out.
                wait_until(lambda: create_provider(self.name, self.settings()).auth().state == "ready")
                yield
            finally:
                server.kill()
