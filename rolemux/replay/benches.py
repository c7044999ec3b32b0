"""A bench is a repository of one commit, with today's dependencies, from which no later code can be reached.

The ordinary engine works in it as in any checkout.
"""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from rolemux.config.disk import home_folder
from rolemux.config.schema import Config, WorktreeSettings
from rolemux.engine.testbeds import standing_in_for_a_task
from rolemux.engine.trials import trial
from rolemux.gitstore.lone_commits import create_repository, finish_repository, other_copies
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_worktrees import fill_submodules
from rolemux.process.worktree_env import own_environment
from rolemux.process.worktree_mark import Copy, borrowing_of
from rolemux.replay.later_code import installed_copies, packages_of, strip_borrowed_copies
from rolemux.sandbox.policy import real, remove, short_name
from rolemux.sandbox.vendor_rules import forbidden_for
from rolemux.tree.borrowing import borrow
from rolemux.tree.worktree import worktrees_folder
from rolemux.tree.wrong_code import in_the_tree
from rolemux.workspace.grants import read_grants
from rolemux.workspace.privacy import command_to_run
from rolemux.workspace.workspace import Workspace


class Benches:
    """Makes, opens and removes the benches of one checkout. Each has a name, which is any text."""

    def __init__(self, workspace: Workspace, lender: Repository) -> None:
        """`lender` has today's dependencies."""
        self.workspace, self._lender = workspace, lender
        self._packages = packages_of(workspace.repo.root)
        # Every sandbox hides RoleMux's own folder, and so each bench from the others.
        self._top = real(home_folder()) / "replays" / short_name(workspace.repo.common_dir)

    def exists(self, name: str) -> bool:
        return (self._root(name) / ".git").is_dir()

    def make(self, name: str, commit: str, *, runs_tests: bool = True) -> Mapping[str, Copy]:
        """Makes a bench with the files of `commit`, and returns what it has borrowed."""
        repo, root = self.workspace.repo, self._root(name)
        self.remove(name)
        self._top.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Only a folder that links to its git directory can borrow.
        git_dir = root.with_name(".git-directory")
        create_repository(root, git_dir, repo, repo.tree_id(commit))
        if runs_tests:
            fill_submodules(self._lender.root, root, may_fetch=False)
            borrow(self._lender, root, may_be_large=True, show=lambda doing: None, clean=True)
            strip_borrowed_copies(root, self._packages)
        borrowed = borrowing_of(root).copies
        finish_repository(root, git_dir, ignored=borrowed)
        return borrowed

    def open(self, name: str, config: Config, label: str) -> Workspace:
        """The bench as a checkout with these settings. Its progress is shown under `label`."""
        bench = Workspace(self._root(name))
        bench.config = self._sealed(config, trees=bench.repo.root.with_name(".trees"))
        bench.interrupted = self.workspace.interrupted
        bench.announce = lambda _, line: self.workspace.announce(label, line)
        return bench

    def remove(self, name: str) -> None:
        root = self._root(name)
        if (root / ".git").is_dir():  # First, so that a kill leaves nothing that looks whole.
            (root / ".git").rename(root.with_name(".removed"))
        remove(root.parent)

    def command_for(self, bench: Workspace, command: str) -> str:
        """A check as it runs on a bench, where an editable install that names the checkout finds nothing."""
        command = command_to_run(self.workspace, "", command)
        command = in_the_tree(command, self.workspace.repo.root, bench.repo.root)
        folders = sorted({os.path.dirname(each.source) for each in self._packages if each.is_python})
        if not folders or own_environment(bench.repo.root):
            return command
        added = ":".join(f'"$PWD"/{shlex.quote(folder or ".")}' for folder in folders)
        return f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{added}; {command}'

    def _root(self, name: str) -> Path:
        return self._top / short_name(name) / self.workspace.repo.root.name

    def _sealed(self, config: Config, trees: Path) -> Config:
        """The person's settings, without those that lead to the answer or that act outside the bench."""
        usual, grants = config.values.sandbox, read_grants(self.workspace.repo)
        sandbox = replace(
            usual,
            checks=True,
            network=False,
            hosts=(),
            ports=(*usual.ports, *grants.ports),
            readable=(*usual.readable, *grants.readable),
            writable=tuple(path for path in usual.writable if not path.startswith(("/", "~", ".."))),
            hidden=(*usual.hidden, *self._hidden),
        )
        worktree = WorktreeSettings(root=str(trees))
        return replace(config, values=replace(config.values, sandbox=sandbox, worktree=worktree, checks=()))

    @cached_property
    def _hidden(self) -> list[str]:
        """The places that hold later code, and what today's settings of the vendors keep from all roles."""
        root = self.workspace.repo.root
        clones = [*other_copies(self.workspace.repo), worktrees_folder(self.workspace)]
        clones = [place for place in clones if not self._top.is_relative_to(place)]
        copies = [
            each for each in installed_copies(self._packages) if not any(map(each.is_relative_to, clones))
        ]
        denied = [each.removeprefix(f"{root}/") for each in forbidden_for("", root).reads]
        return list(dict.fromkeys([*map(str, clones), *map(str, copies), *denied]))


@contextmanager
def benches_of(workspace: Workspace) -> Iterator[Benches]:
    """A project with set-up commands lends the dependencies that those install for HEAD."""
    workspace.config.require("worktree.setup")
    with ExitStack() as stack:
        lender = workspace
        if workspace.config.values.worktree.setup:
            task = stack.enter_context(standing_in_for_a_task(workspace, "replay"))
            lender = stack.enter_context(trial(workspace, task, workspace.repo.commit_id("HEAD")))
        yield Benches(workspace, lender.repo)
