"""A scratch tree in which a check can be run on any version of the project's files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rolemux.evidence.probing import reports_folder, with_probes
from rolemux.evidence.reports import read_reports
from rolemux.evidence.results import Run
from rolemux.gitstore.changes import diff
from rolemux.gitstore.checkout import check_out
from rolemux.gitstore.trees import tree_of
from rolemux.process.shell import ShellResult
from rolemux.tree.stale_output import drop_stale_output
from rolemux.tree.wrong_code import in_the_tree
from rolemux.workspace.workspace import Workspace

_OUTPUT_KEPT = 2000

Confined = Callable[[str, float], ShellResult]
"""Runs a command in the sandbox, for at most so many seconds. Raises Stopped if the person stops it."""


class Testbed:
    """One tree serves for all runs, so that a compiler builds only what differs between them."""

    __test__ = False

    def __init__(self, inside: Workspace, scratch: Path, confined: Confined) -> None:
        self._inside, self._scratch, self._confined = inside, scratch, confined
        self._tree = tree_of(inside.repo, inside.repo.commit_id("HEAD"))

    def run_tests(self, tree: str, command: str, files: Sequence[str] | None, seconds: float) -> Run:
        """Runs the tests in `files`, or all, on the files of `tree`. A runner that is unknown runs all.

        Go runs the files' whole packages, and Cargo their whole targets.
        """
        root = self._inside.repo.root
        probed = with_probes(self._prepare(tree, command), self._scratch, root, files)
        done = self._confined(probed, seconds)
        runners, tests, unloadable = read_reports(reports_folder(self._scratch), root)
        return Run(done.exit_code, done.timed_out, runners, tests, unloadable, done.output[-_OUTPUT_KEPT:])

    def run_plainly(self, tree: str, command: str, seconds: float) -> Run:
        """Runs the command as it is, for its exit code."""
        done = self._confined(self._prepare(tree, command), seconds)
        return Run(done.exit_code, done.timed_out, output=done.output[-_OUTPUT_KEPT:])

    def _prepare(self, tree: str, command: str) -> str:
        repo = self._inside.repo
        check_out(repo, repo.root, diff(repo, self._tree, tree), overwrite=True)
        self._tree = tree
        drop_stale_output(repo.root)
        return in_the_tree(command, self._inside.checkout.repo.root, repo.root)
