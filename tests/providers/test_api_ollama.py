"""Ollama's context and abilities, against a stand-in for its own API."""

import json

from rolemux.providers.protocol import Notice
from rolemux.tasks.scope import Scope
from tests.providers.harness import DONE
from tests.support.model_apis import ApiHarness
from tests.support.model_server import Call, Reply

LONG = "The quick brown fox jumps over the lazy dog. " * 600


class TestOllama(ApiHarness):
    name = "ollama"

    def serve(self, loaded=None, **shown):
        """Like Ollama, it tells a model's context only once the model is loaded."""
        running = []

        class Handler(self.server.RequestHandlerClass):
            def do_GET(self):
                self._send(200, json.dumps({"models": running}))

            def do_POST(self):
                if not self.path.startswith("/api/"):
                    return super().do_POST()
                model = json.loads(self.rfile.read(int(self.headers["content-length"])))["model"]
                if self.path == "/api/generate" and loaded:
                    running.append({"name": f"{model}:latest", "context_length": loaded})
                self._send(200, json.dumps({"model_info": {"llama.context_length": 131072}, **shown}))

        self.server.RequestHandlerClass = Handler

    def test_a_prompt_over_the_loaded_context_is_refused_unsent(self):
        self.serve(loaded=4096)

        failure = self.run(LONG).failure

        assert failure.code == "TOO_LARGE" and "4,096" in failure.message and self.requests() == []

    def test_a_prompt_that_fits_only_if_the_estimate_is_not_low_is_refused(self):
        self.serve(loaded=100_000)

        assert self.run(" word" * 87_100).failure.code == "TOO_LARGE" and self.requests() == []

    def test_a_tool_result_that_overflows_the_modelfiles_context_is_cut_until_it_fits(self):
        self.serve(parameters="stop  x\nnum_ctx   2048")
        (self.root / "long.txt").write_text(LONG)
        self.script(Call("read_file", {"path": "long.txt"}), Reply(DONE))

        assert json.loads(self.run().reply) == DONE
        assert 0 < self.requests()[1].count("quick brown fox") < 200

    def test_a_prompt_that_fits_is_sent_whatever_usage_is_reported(self):
        self.serve(loaded=8192)
        self.script(Reply(DONE))

        assert json.loads(self.run(LONG).reply) == DONE

    def test_a_model_without_vision_takes_no_image(self):
        self.serve(capabilities=["completion", "tools"])

        assert not self.provider().takes_images(self.model) and self.requests() == []

    def test_a_model_without_tools_can_review_but_not_implement(self):
        self.serve(capabilities=["completion"])
        self.script(Reply(DONE))

        review, implementation = self.run(), self.run(write_scope=Scope(("src",)))

        assert json.loads(review.reply) == DONE and review.last(Notice).code == "NO_TOOLS"
        [request] = self.server.requests
        assert not request.tools and request.body["response_format"]["type"] == "json_schema"
        assert "cannot call tools" in implementation.failure.message
