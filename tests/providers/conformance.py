"""What every provider must do. A provider's test file subclasses this, and overrides hooks of `Harness`:

class TestExample(Conformance):
    name = "example"
    programs = ("example",)
    cannot = {"MODEL_MISMATCH": "it does not say which model answered"}
"""

import json
import threading
from contextlib import contextmanager

import pytest

from rolemux.providers.protocol import (
    Image,
    ModelTurn,
    Output,
    Refused,
    Said,
    SessionKnown,
    TextDelta,
    ToolCall,
)
from rolemux.tasks.scope import Scope
from tests.providers.harness import DONE, INSTRUCTIONS, Harness, Heard
from tests.support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, After, Fail, ModelServer, Reply, Say
from tests.support.pictures import PNG
from tests.support.waiting import PATIENCE_SECONDS

FAILURES = ("RATE_LIMITED", "AUTH_REQUIRED", "PROVIDER_UNAVAILABLE", "MODEL_MISMATCH")
GAPS = {
    "read_only": "refuse a read-only turn's write; it must report the write instead",
    "scope": "refuse a write outside the scope; it must report the write instead",
    "images": "pass an image on to its model",
    "usage": "report the tokens of a whole turn",
    **dict.fromkeys((*FAILURES, "SESSION_LOST"), "tell this failure from others"),
}
SRC = Scope(("src",))


class Conformance(Harness):
    def __init_subclass__(cls):
        assert set(cls.cannot) <= set(GAPS) and all(cls.cannot.values()), "each gap needs a key and a reason"

    def needs(self, ability):
        if ability in self.cannot:
            pytest.skip(f"{self.name} cannot {GAPS[ability]}: {self.cannot[ability]}")

    def assert_refused(self, ability, heard, path):
        """Or else reported, by a provider that admits that it cannot refuse."""
        happened = (self.root / path).exists()
        assert not happened or ability in self.cannot
        assert (path in self.written(heard)) == happened

    @contextmanager
    def beside_a_proxy(self, monkeypatch):
        """The variables name a proxy, which must get no request that is meant for this machine."""
        with ModelServer() as proxy, monkeypatch.context() as patch:
            for name in ("http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"):
                patch.setenv(name, proxy.url)
            patch.setenv("NO_PROXY", ".company.test")
            yield
        assert not proxy.requests

    def test_a_first_turn_replies_names_its_session_and_takes_no_proxy_to_this_machine(self, monkeypatch):
        self.script(Reply(DONE))

        with self.beside_a_proxy(monkeypatch):
            heard = self.run("/Count the @README.md lines.")

        assert json.loads(heard.reply) == DONE
        assert heard.session
        assert len(heard.all(ModelTurn)) == 1
        assert sum(output.size for output in heard.all(Output)) > 0
        [request] = self.requests()
        assert INSTRUCTIONS in request and "/Count the @README.md lines." in request

    def test_it_resumes_the_exact_session_with_its_image_and_counts_each_turns_usage(self):
        image = Image(self.folder / "a picture, or two.png", "image/png")
        image.file.write_bytes(PNG)
        images = () if "images" in self.cannot else (image,)
        assert self.provider().takes_images(self.model) == bool(images)
        self.script(*self.writing(self.root / "src/new.py", "x = 1\n"), *[Reply(DONE)] * 3)
        first = self.run("About apples.", images=images, write_scope=SRC)
        calls = len(self.requests())
        other = self.run("About bananas.")

        resumed = self.run("About cherries.", session=first.session, write_scope=SRC)

        self.assert_it_went_on(first, resumed)
        assert other.session != first.session
        shown = [text.count(image.encoded()[:12]) for text in self.requests()]
        assert shown == [len(images)] * calls + [0, len(images)]
        if "usage" not in self.cannot:
            spent = [
                (each.input_tokens, each.output_tokens) for each in (first.spent(), resumed.spent(first))
            ]
            assert spent == [(calls * INPUT_TOKENS, calls * OUTPUT_TOKENS), (INPUT_TOKENS, OUTPUT_TOKENS)]
            assert (len(first.all(ModelTurn)), len(resumed.all(ModelTurn))) == (calls, 1)

    def assert_it_went_on(self, first, resumed):
        """From a turn about apples to one about cherries, past a later session about bananas."""
        assert json.loads(resumed.reply) == DONE
        assert {known.id for known in resumed.all(SessionKnown)} <= {first.session}
        request = self.requests()[-1]
        assert "apples" in request and "cherries" in request and "bananas" not in request
        assert INSTRUCTIONS in request

    def test_a_turn_on_a_copy_knows_the_session_only_reads_and_leaves_no_trace(self):
        if not self.provider().copies_sessions:
            pytest.skip(f"{self.name} cannot copy a session, so a fresh one answers a side question")
        self.script(
            Reply(DONE), *self.writing(self.root / "src/b.py", "b = 1\n"), Say("Because."), Reply(DONE)
        )
        first = self.run("About apples.", write_scope=SRC)

        aside = self.run("Why bananas?", session=first.session, resumable=False, schema=None)
        asked = self.requests()[1:]
        later = self.run("About cherries.", session=first.session, write_scope=SRC)

        assert aside.reply.strip() == "Because." and not (self.root / "src/b.py").exists()
        assert "apples" in asked[0] and "bananas" in asked[0]
        assert "apples" in self.requests()[-1] and "bananas" not in self.requests()[-1]
        spent = [each.spent(first).input_tokens for each in (aside, later)]
        assert spent == [len(asked) * INPUT_TOKENS, INPUT_TOKENS]
        lost = self.run(session=self.unknown_session(), resumable=False, schema=None)
        assert lost.failure.code == "SESSION_LOST", lost.failure.message

    def test_a_read_only_turn_cannot_write_even_when_resumed(self):
        self.script(*self.writing(self.root / "src/first.py", "x = 1\n"), Reply(DONE))
        first = self.run()
        self.script(*self.writing(self.root / "src/second.py", "x = 2\n"), Reply(DONE))
        resumed = self.run(session=first.session)

        self.assert_refused("read_only", first, "src/first.py")
        self.assert_refused("read_only", resumed, "src/second.py")
        assert json.loads(resumed.reply) == DONE

    def test_it_writes_inside_its_scope_and_not_outside(self):
        self.script(
            *self.writing(self.root / "src/a.py", "a = 2\n"),
            *self.writing(self.root / "src/new.py", "new = 1\n"),
            *self.writing(self.root / "outside.py", "outside = 1\n"),
            Reply(DONE),
        )

        heard = self.run(write_scope=SRC)

        assert (self.root / "src/a.py").read_text() == "a = 2\n"
        assert (self.root / "src/new.py").read_text() == "new = 1\n"
        assert self.written(heard) - {"outside.py"} == {"src/a.py", "src/new.py"}
        self.assert_refused("scope", heard, "outside.py")
        assert len(heard.all(ToolCall)) >= 2 and len(heard.all(Refused)) == 1
        assert json.loads(heard.reply) == DONE

    def test_it_reports_the_models_words(self):
        self.script(Say("Thinking aloud."), Reply(DONE))

        assert "Thinking aloud." in [said.text.strip() for said in self.run().all(Said)]

    def test_without_a_schema_it_streams_free_text_and_prose_is_no_failure(self):
        prose = "Error 429: rate limit exceeded. 401 Unauthorized. Please sign in."
        self.script(Say(prose))

        heard = self.run(schema=None, tools=())

        assert "".join(delta.text for delta in heard.all(TextDelta) if not delta.reasoning).strip() == prose
        assert heard.reply.strip() == prose

    def test_a_spent_quota_is_a_usage_limit_even_as_a_bad_request(self):
        words = "Your credit balance is too low to access the API."
        self.script(*[Fail(400, {"type": "invalid_request_error", "message": words})] * 10)

        failure = self.run().failure

        assert (failure.code, failure.may_be_brief) == ("RATE_LIMITED", False)

    def test_stop_ends_a_turn_that_waits_for_the_model(self):
        turn, ended, gave_up = self.turn(), threading.Event(), threading.Event()

        def stop_and_hang():
            turn.stop.set()
            if not ended.wait(PATIENCE_SECONDS):
                gave_up.set()

        self.script(After(stop_and_hang, Reply(DONE)))
        heard = Heard(self.provider().run(turn))
        ended.set()

        assert turn.stop.is_set() and not gave_up.is_set()
        assert heard.failure is None

    @pytest.mark.parametrize("code", FAILURES)
    def test_a_failure_is_typed(self, code):
        self.needs(code)
        self.script(*self.failing(code))

        failure = self.run().failure

        assert failure.code == code
        assert failure.message and "dummy" not in failure.message

    def test_a_session_that_the_provider_lacks_is_lost(self):
        self.needs("SESSION_LOST")
        self.script(Reply(DONE))

        heard = self.run(session=self.unknown_session())

        assert heard.failure.code == "SESSION_LOST"
        assert {known.id for known in heard.all(SessionKnown)} <= {self.unknown_session()}
