"""Runs a provider's tests against a stand-in program of tests/support."""

import sys
from pathlib import Path

from tests.providers.guarded import Guarded


class AgainstStandIn(Guarded):
    stand_in: str
    reads = False

    @property
    def command(self):
        return (sys.executable, "-S", str(Path(__file__).parents[1] / "support" / self.stand_in))

    def prepare(self, monkeypatch):
        self.monkeypatch = monkeypatch
        monkeypatch.setenv("STAND_IN_MODEL_URL", self.server.url)

    def with_quirk(self, quirk):
        self.monkeypatch.setenv("STAND_IN_QUIRKS", quirk)
