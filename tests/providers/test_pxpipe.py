"""The real Claude Code and Codex, through a stand-in for pxpipe."""

import json
import os
import shlex
import sys

import pytest

from rolemux.providers import pxpipe
from rolemux.providers.protocol import Notice
from tests.providers.harness import DONE, Harness, Heard
from tests.support import stand_in_pxpipe
from tests.support.model_server import Reply
from tests.support.waiting import is_running

STAND_IN = "exec " + shlex.join([sys.executable, "-I", stand_in_pxpipe.__file__])


class Proxied(Harness):
    def prepare(self, monkeypatch):
        super().prepare(monkeypatch)
        monkeypatch.setenv("PATH", f"{self.folder}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{self.server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "for-the-api")
        monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
        self.install(STAND_IN)

    def install(self, script):
        (self.folder / "pxpipe").write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "pxpipe").chmod(0o755)

    def proxied(self, **changes):
        return Heard(pxpipe.through_pxpipe(self.provider(), self.name, self.settings(), self.turn(**changes)))

    def test_each_turn_says_whether_it_was_imaged_and_leaves_no_proxy(self, monkeypatch):
        self.script(Reply(DONE), Reply(DONE))
        as_text = self.proxied()
        monkeypatch.setenv("PXPIPE_MODELS", self.model)
        imaged = self.proxied(session=as_text.session)

        assert json.loads(imaged.reply) == DONE
        assert as_text.all(Notice) == [
            Notice("PXPIPE_TEXT", "pxpipe passed 1 request as text (unsupported_model).")
        ]
        assert [notice.code for notice in imaged.all(Notice)] == ["PXPIPE_IMAGED"]
        proxies = [int(request.headers["via"]) for request in self.server.requests]
        assert len(proxies) == 2 and not any(map(is_running, proxies))


class TestCodex(Proxied):
    name = "codex"
    programs = ("codex",)
    needs_shell = True

    def test_its_key_is_not_replaced(self):
        self.script(Reply(DONE))

        self.proxied()

        assert self.server.requests[0].headers["authorization"] == "Bearer dummy"


class TestOpenAi(Proxied):
    name = "openai"


class TestClaudeCode(Proxied):
    name = "claude"
    programs = ("claude",)

    @pytest.mark.parametrize(
        ("script", "said"), [("echo broken; exit 3", "broken"), ("sleep 300", "seconds")]
    )
    def test_if_it_fails_to_start_the_turn_goes_direct(self, script, said, monkeypatch):
        if said == "seconds":
            monkeypatch.setattr(pxpipe, "START_SECONDS", 0.1)
        self.install(script)
        self.script(Reply(DONE))

        heard = self.proxied()

        assert json.loads(heard.reply) == DONE
        [notice] = heard.all(Notice)
        assert notice.code == "PXPIPE_DIRECT" and said in notice.message

    def test_a_failure_mentions_the_proxy(self):
        self.script(*self.failing("PROVIDER_UNAVAILABLE"))

        assert "pxpipe = false" in self.proxied().failure.message

    def test_without_it_nothing_is_said(self, monkeypatch):
        monkeypatch.setattr(pxpipe.shutil, "which", lambda program: None)
        self.script(Reply(DONE))

        heard = self.proxied()

        assert json.loads(heard.reply) == DONE and not heard.all(Notice)
        assert "via" not in self.server.requests[0].headers
