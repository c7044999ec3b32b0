"""Runs a project's named tests on a bench."""

from collections.abc import Iterator
from contextlib import contextmanager

from rolemux.engine.testbeds import open_testbed, standing_in_for_a_task
from rolemux.evidence.results import Run
from rolemux.evidence.testbed import Testbed
from rolemux.replay.benches import Benches
from rolemux.replay.records import Suite
from rolemux.workspace.workspace import Workspace


class Tester:
    """Runs the checks on any tree that the bench has."""

    __test__ = False

    def __init__(self, benches: Benches, bench: Workspace, testbed: Testbed) -> None:
        self._benches, self._bench, self._testbed = benches, bench, testbed

    def run(self, tree: str, check: str, seconds: int) -> Run:
        return self._testbed.run_tests(tree, self._benches.command_for(self._bench, check), None, seconds)

    def run_plainly(self, tree: str, check: str, seconds: int) -> Run:
        return self._testbed.run_plainly(tree, self._benches.command_for(self._bench, check), seconds)

    def run_suite(self, tree: str, suite: Suite) -> Run:
        """All the checks that name their tests, as one run. A test that fails in any has failed."""
        whole = Run(0)
        for check in suite.naming:
            run = self.run(tree, check, suite.seconds)
            if run.timed_out:
                return run
            failed = {name: result for name, result in whole.tests.items() if result == "failed"}
            whole = Run(0, tests=whole.tests | run.tests | failed, output=run.output)
        return whole


@contextmanager
def testing_on(benches: Benches, bench: Workspace) -> Iterator[Tester]:
    with (
        standing_in_for_a_task(bench, "tests") as task,
        open_testbed(bench, task, bench.repo.commit_id("HEAD"), bench.interrupted) as testbed,
    ):
        yield Tester(benches, bench, testbed)
