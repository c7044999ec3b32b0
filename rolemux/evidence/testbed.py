"""A scratch tree in which a check can be run on any version of the project's files."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from rolemux.evidence.probing import reports_folder, with_probes
from rolemux.evidence.results import Run
from rolemux.gitstore.changes import diff
from rolemux.gitstore.checkout import check_out
from rolemux.gitstore.listing import edited_files, ignored_paths, untracked_paths
from rolemux.gitstore.trees import FOLDER, children, tree_of, versions_in
from rolemux.process.shell import ShellResult
from rolemux.sandbox.policy import CommandKind, remove
from rolemux.tree.stale_output import drop_stale_output
from rolemux.tree.wrong_code import in_the_tree
from rolemux.workspace.workspace import Workspace

_OUTPUT_KEPT = 2000
_SHORTEST_LIMIT = 0.1  # 0 would be no limit.

Confined = Callable[[CommandKind, str, float], ShellResult]
"""Runs a command in the sandbox, for at most so many seconds. Raises Stopped if the person stops it."""


class Testbed:
    """One tree serves for all runs, so that a compiler builds only what differs between them."""

    __test__ = False

    def __init__(
        self, inside: Workspace, scratch: Path, confined: Confined, generators: Sequence[str]
    ) -> None:
        self._inside, self._scratch, self._confined, self._generators = inside, scratch, confined, generators
        self._tree = self._first_tree = tree_of(inside.repo, inside.repo.commit_id("HEAD"))
        self._is_generated = self._must_reset = False
        root = inside.repo.root
        self._given = {*ignored_paths(root), *untracked_paths(root), *edited_files(root)}

    def start_afresh(self) -> None:
        """The next command finds nothing that an earlier one wrote, even if it is for the same tree."""
        self._must_reset = True

    def run_tests(self, tree: str, command: str, files: Sequence[str] | None, seconds: float) -> Run:
        """Runs the tests in `files`, or all, on the files of `tree`. A runner that is unknown runs all.

        Go runs the files' whole packages, and Cargo their whole targets.
        """
        from rolemux.evidence.reports import read_reports  # Its parser is slow to load.

        root, deadline = self._inside.repo.root, time.monotonic() + seconds
        if failure := self._prepare(tree, deadline):
            return failure
        run = self._run("check", with_probes(self._here(command), self._scratch, root, files), deadline)
        runners, tests, unloadable = read_reports(reports_folder(self._scratch), root)
        return replace(run, runners=runners, tests=tests, unloadable=unloadable)

    def run_plainly(self, tree: str, command: str, seconds: float) -> Run:
        """Runs the command as it is, for its exit code."""
        deadline = time.monotonic() + seconds
        return self._prepare(tree, deadline) or self._run("check", self._here(command), deadline)

    def _here(self, command: str) -> str:
        return in_the_tree(command, self._inside.checkout.repo.root, self._inside.repo.root)

    def _run(self, kind: CommandKind, command: str, deadline: float) -> Run:
        drop_stale_output(self._inside.repo.root)
        began = time.monotonic()
        done = self._confined(kind, command, max(deadline - began, _SHORTEST_LIMIT))
        output = done.output[-_OUTPUT_KEPT:]
        return Run(done.exit_code, done.timed_out, output=output, seconds=time.monotonic() - began)

    def _prepare(self, tree: str, deadline: float) -> Run | None:
        """Puts the files in place and runs the generators. Returns the run of one that fails."""
        if self._must_reset or tree != self._tree:
            self._remove_what_was_made()
            self._put_in_place(tree)
            self._tree, self._is_generated, self._must_reset = tree, False, False
        for command in () if self._is_generated else self._generators:
            run = self._run("generator", self._here(command), deadline)
            if not run.passed:
                return replace(run, unloadable=("a generator",))
        self._is_generated = True
        return None

    def _remove_what_was_made(self) -> None:
        """Or a test could pass or fail on an earlier run's output. A tool answers for its marked cache."""
        root = self._inside.repo.root
        ignored = set(ignored_paths(root))
        holders = {os.path.dirname(path) for path in ignored}
        made = {path for path in ignored - holders if not self._is_stored(path)}
        for path in untracked_paths(root):
            if os.path.isdir(root / path) or not self._is_stored(path):
                made.add(path)
        for path in sorted(made - self._given):
            if os.path.basename(path) != "__pycache__" and not (root / path / "CACHEDIR.TAG").exists():
                remove(root / path)

    def _put_in_place(self, tree: str) -> None:
        """Also takes back what a run did to the stored files."""
        repo = self._inside.repo
        edited = set(edited_files(repo.root)) - self._given
        steps = {path: (entry, entry) for path, entry in versions_in(repo, tree, sorted(edited)).items()}
        steps |= {**diff(repo, self._first_tree, tree), **diff(repo, self._tree, tree)}
        check_out(repo, repo.root, steps, overwrite=True)

    def _is_stored(self, path: str) -> bool:
        """Whether the tree has this file or folder, though git ignores it."""
        folder = self._tree
        for name in path.split("/"):
            entry = children(self._inside.repo, folder).get(name)
            if entry is None or entry.mode != FOLDER:
                return entry is not None
            folder = entry.id
        return True
