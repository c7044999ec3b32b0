"""Drives one provider against the scripted model. A provider's tests override only what differs."""

import subprocess
from typing import ClassVar

import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.providers import protocol
from rolemux.providers.registry import create_provider
from rolemux.tasks.roles import Profile
from rolemux.tasks.usage import Tokens
from tests.sandbox.world import working_sandbox
from tests.support.model_server import Call, Fail, ModelServer, Reply, Rerouted, Shell, Write
from tests.support.vendors import use_vendors

INSTRUCTIONS = "You are the standing instructions."
DONE = {"status": "done", "summary": "It is done."}
SCHEMA = {
    "type": "object",
    "properties": {
        "status": {"type": "string", "enum": ["done", "needs_input"]},
        "summary": {"type": "string"},
        "question": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    },
    "required": ["status", "summary"],
}
_ERRORS = {
    "RATE_LIMITED": (429, "rate_limit_error"),
    "AUTH_REQUIRED": (401, "authentication_error"),
    "PROVIDER_UNAVAILABLE": (500, "api_error"),
}
_MORE_THAN_ANY_CLIENT_RETRIES = 40


class Heard(list):
    """The events of one turn."""

    def all(self, kind):
        return [event for event in self if isinstance(event, kind)]

    def last(self, kind):
        return next(reversed(self.all(kind)), None)

    @property
    def session(self):
        return self.last(protocol.SessionKnown).id

    @property
    def failure(self):
        return self.last(protocol.Failed)

    @property
    def reply(self):
        assert self.failure is None
        return self.last(protocol.Reply).text

    @property
    def answered_by(self):
        return [event.model for event in self.all(protocol.ModelTurn | protocol.AnsweredBy) if event.model][
            -1
        ]

    def spent(self, earlier=None):
        """This turn's tokens, given the session's turn before it."""
        report = self.last(protocol.UsageReport)
        before = earlier.last(protocol.UsageReport).tokens if earlier and report.cumulative else Tokens()
        return report.tokens.since(before)


class Harness:
    """Each test has `self.server`, `self.home` and `self.root`, a repository with src/a.py and README.md."""

    name: str
    model = "scripted-model"
    programs = ()
    """The pinned CLIs that the provider runs."""
    needs_shell = False
    cannot: ClassVar[dict[str, str]] = {}
    """Why the provider falls short, by the keys of `conformance.GAPS`."""

    def prepare(self, monkeypatch):
        """Sets the environment."""
        use_vendors(monkeypatch, self.server, self.home, *self.programs)

    def settings(self):
        return ProviderSettings()

    def script(self, *steps):
        self.server.script(self.model, *steps)

    def requests(self):
        """The text of each request that reached the model."""
        return [request.text for request in self.server.asked(self.model)]

    def writing(self, path, text):
        """The steps by which the model writes a file."""
        return [Write(path, text)]

    def running(self, command):
        """The steps by which the model runs a command."""
        return [Shell(command)]

    def reading(self, path):
        """The step by which the model reads a file."""
        return Call("read_file", {"path": str(path)})

    def searching(self, text, folder):
        """The steps by which the model searches all that it can below a folder, with no shell."""
        return [Call("search", {"text": text, "path": str(folder)})]

    def failing(self, code):
        """The steps that end a turn with this failure."""
        if code == "MODEL_MISMATCH":
            return [Rerouted("another-model", Reply(DONE))]
        status, kind = _ERRORS[code]
        headers = {"x-should-retry": "false"} | ({"retry-after": "3600"} if status == 429 else {})
        return [Fail(status, {"type": kind, "message": "scripted"}, headers)] * _MORE_THAN_ANY_CLIENT_RETRIES

    def unknown_session(self):
        return "7b0c3a52-6f0e-4d5b-9d53-1f6f4a8e2c11"

    @pytest.fixture(autouse=True)
    def _world(self, home, tmp_path, monkeypatch):
        self.home, self.folder = home, tmp_path.resolve()
        self.root = self.folder / "repo"
        for folder in (self.root / "src", self.folder / "scratch", self.folder / "transcripts"):
            folder.mkdir(parents=True)
        (self.root / "src/a.py").write_text("a = 1\n")
        (self.root / "README.md").write_text("Read me.\n")
        subprocess.run(
            "git init -q && git add . && git commit -qm Start", shell=True, cwd=self.root, check=True
        )
        with ModelServer() as self.server:
            self.prepare(monkeypatch)
            yield

    def provider(self):
        return create_provider(self.name, self.settings())

    def turn(self, prompt="Do the task.", **changes):
        usual = {
            "profile": Profile(self.name, self.model),
            "instructions": INSTRUCTIONS,
            "root": self.root,
            "scratch": self.folder / "scratch",
            "transcripts": self.folder / "transcripts",
            "schema": SCHEMA,
        }
        if self.needs_shell:
            usual["sandbox"] = working_sandbox()
        return protocol.Turn(prompt=prompt, **usual | changes)

    def run(self, prompt="Do the task.", **changes):
        return Heard(self.provider().run(self.turn(prompt, **changes)))

    def written(self, heard):
        """The files that the turn reported writing, relative to the root."""
        paths = (self.root / event.path for event in heard.all(protocol.FileWritten))
        return {str(path.resolve().relative_to(self.root)) for path in paths}
