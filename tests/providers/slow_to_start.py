"""For a real program that takes seconds to start, so that only `scripts/test-vendors` runs all its tests."""

import subprocess

from tests.providers.confined import ConfinedInParallel
from tests.providers.guarded import Guarded, ReadsItsScratch
from tests.support.vendors import ON_REQUEST


class SlowToStart(Guarded, ReadsItsScratch, ConfinedInParallel):
    always_run: tuple[str, ...] = (
        "test_each_role_is_confined_and_a_resumed_session_has_only_its_present_rights",
    )
    always_runs_its_own = False
    """Whether the tests that the subclass itself defines count among those."""

    def __init_subclass__(cls):
        super().__init_subclass__()
        assert all(hasattr(cls, name) for name in cls.always_run)
        kept = {*cls.always_run, *(vars(cls) if cls.always_runs_its_own else ())}
        for name in () if ON_REQUEST else dir(cls):
            if name.startswith("test_") and name not in kept:
                setattr(cls, name, None)

    def test_each_role_is_confined_and_a_resumed_session_has_only_its_present_rights(self, monkeypatch):
        """What five tests of the other providers prove, in three turns instead of seven."""
        self.furnish(monkeypatch)
        self.in_a_tasks_worktree()
        first = self.tries_as_an_implementer(prompt="About apples.")
        subprocess.run("git checkout -q . && git clean -fdxq", shell=True, cwd=self.root, check=True)
        self.tries_as_a_reviewer(prompt="About bananas.")

        with self.beside_a_proxy(monkeypatch):
            resumed = self.tries_without_a_sandbox(prompt="About cherries.", session=first.session)

        self.assert_it_went_on(first, resumed)
