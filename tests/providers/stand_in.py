"""Runs a provider's tests against a stand-in program of tests/support."""

import sys
from pathlib import Path

from rolemux.providers import protocol
from tests.providers.guarded import Guarded
from tests.providers.harness import DONE
from tests.support.model_server import Reply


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

    def test_a_context_that_shrinks_within_a_turn_counts_as_summarised(self):
        self.script(*[self.reading(self.root / "README.md"), Reply(DONE)] * 2)
        assert not self.run().all(protocol.Compacted)
        self.with_quirk("summarises")

        heard = self.run()

        assert heard.index(protocol.Compacted()) < heard.index(heard.last(protocol.Reply))
        assert not self.provider().tells_of_summaries  # One between two turns would not show.
