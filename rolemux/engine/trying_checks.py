"""Tries proposed checks on HEAD in a scratch tree, and mends or drops those that are of no use."""

import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from rolemux.engine.setting_up import is_as_the_default_branch
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import task_worktrees
from rolemux.gitstore.trees import versions_in
from rolemux.process.idleness import Idleness
from rolemux.process.locks import FileLock
from rolemux.process.ticking import ticking
from rolemux.proposals.project import Suite
from rolemux.proposals.suites import whole_setup
from rolemux.proposals.verdicts import USEFUL, WORDS, Verdict, verdict_on
from rolemux.sandbox.policy import CommandKind, Sandbox
from rolemux.sandbox.shell import ConfinedResult, run_confined
from rolemux.text import one_line, without_escapes
from rolemux.tree.borrowing import borrow
from rolemux.tree.environments import only_its_own_environments
from rolemux.tree.removal import scratch_name
from rolemux.tree.worktree import add_worktree, worktrees_folder
from rolemux.workspace.grants import read_grants
from rolemux.workspace.workspace import Workspace

HANG_SECONDS = 45
"""A check hangs when its processes have done nothing for so long."""
TRIAL_SECONDS = 180


class Trial(NamedTuple):
    command: str
    verdict: Verdict
    last_line: str = ""


class Tried(NamedTuple):
    setup: list[str]
    trials: list[Trial]
    """The best of each suite."""


class NotTried(RoleMuxError):
    def __init__(self, why: str) -> None:
        super().__init__("NOT_TRIED", why)


def try_suites(
    workspace: Workspace, suites: list[Suite], setups: list[list[str]], show: Callable[[str], None]
) -> Tried:
    """Takes the first of `setups` with which every suite runs, or else the best. Raises NotTried.

    `show` hears what is being done, and how it ended.
    """
    sandbox, head = workspace.confinement().for_commands, workspace.repo.commit_id("HEAD")
    if sandbox is None:
        raise NotTried(workspace.confinement().remedy)
    if head is None:
        raise NotTried("The repository has no commit yet.")
    sources = [suite.checks[0].source for suite in suites]
    for source, entry in versions_in(workspace.repo, workspace.repo.tree_id(head), sources).items():
        if entry is None:
            raise NotTried(f"{source} is not committed yet.")
    grants = read_grants(workspace.repo)
    sandbox = replace(
        sandbox,
        seconds=0,
        hosts=(*sandbox.hosts, *grants.hosts),
        ports=(*sandbox.ports, *grants.ports),
        readable=(*sandbox.readable, *grants.readable),
        setup_hosts=grants.setup_hosts,
    )
    results = []
    for setup in setups:
        with _scratch_tree(workspace, head) as inside:
            tree = _Tree(inside, sandbox, show)
            if not tree.set_up(setup):
                continue
            results.append(Tried(setup, [tree.best_trial(suite) for suite in suites]))
        if not any(trial.verdict in ("cannot_start", "lacks") for trial in results[-1].trials):
            break
    if not results:
        raise NotTried("The set-up failed.")
    return min(results, key=lambda tried: sum(_badness(trial) for trial in tried.trials))


def setups_to_try(suites: list[Suite]) -> list[list[str]]:
    """An empty set-up borrows the checkout's dependencies, which is quicker where they are installed."""
    setup = whole_setup(suites)
    if not setup:
        return [[]]
    return [setup, []] if any(suite.needs_setup for suite in suites) else [[], setup]


def _badness(trial: Trial) -> int:
    if trial.verdict in USEFUL:
        return 0
    return 1 if trial.verdict == "lacks" else 2


@contextmanager
def _scratch_tree(checkout: Workspace, commit: str) -> Iterator[Workspace]:
    folder = worktrees_folder(checkout) / scratch_name("rolemux.init")
    with FileLock(checkout.repo.local_dir / "init.lock"):
        task_worktrees.remove(checkout.repo, folder)
        try:
            add_worktree(checkout, folder, commit, folder.name)
            task_worktrees.fill_submodules(checkout.repo.root, folder, may_fetch=False)
            yield checkout.in_worktree(folder)
        finally:
            task_worktrees.remove(checkout.repo, folder)


class _Tree:
    """A scratch tree, in which commands run as they would for a task."""

    def __init__(self, inside: Workspace, sandbox: Sandbox, show: Callable[[str], None]) -> None:
        self._inside, self._sandbox, self._show = inside, sandbox, show
        self._trials: dict[str, Trial] = {}

    def set_up(self, commands: list[str]) -> bool:
        inside, root = self._inside, self._inside.repo.root
        try:
            borrow(
                inside.checkout.repo, root, may_be_large=False, show=self._show, only_included=bool(commands)
            )
        except RoleMuxError as error:
            raise NotTried(error.message) from None
        kind: CommandKind = "trusted_setup" if commands and is_as_the_default_branch(inside) else "setup"
        with only_its_own_environments(root):
            for command in commands:
                done = self._run(self._sandbox, kind, command, inside.config.values.check_timeout_seconds)
                if done.exit_code and done.refused_hosts and kind == "setup":
                    raise NotTried("Set-up reaches new hosts only with the default branch's files.")
                if done.exit_code:
                    self._show(f"  It failed. {_last_line(done.output)}")
                    return False
        return True

    def best_trial(self, suite: Suite) -> Trial:
        trials = []
        for check in suite.checks:
            if check.command not in self._trials:
                self._trials[check.command] = self._try(check.command)
            trials.append(self._trials[check.command])
            if trials[-1].verdict in USEFUL:
                break
        return min(trials, key=_badness)

    def _try(self, command: str) -> Trial:
        sandbox, idleness = self._sandbox, Idleness()
        if not self._inside.confinement().confines_checks:
            sandbox = replace(sandbox, kind="off")

        def hangs() -> bool:
            idleness.look()
            return idleness.seconds > HANG_SECONDS

        done = self._run(sandbox, "check", command, TRIAL_SECONDS, hangs)
        verdict = verdict_on(done.exit_code, done.output, was_refused_a_host=bool(done.refused_hosts))
        if done.timed_out:
            verdict = "slow"
        elif done.exit_code and idleness.seconds > HANG_SECONDS:
            verdict = "hangs"
        trial = Trial(command, verdict, "" if verdict == "passes" else _last_line(done.output))
        self._show(f"  {WORDS[verdict]} {trial.last_line}".rstrip())
        return trial

    def _run(
        self,
        sandbox: Sandbox,
        kind: CommandKind,
        command: str,
        seconds: int,
        hangs: Callable[[], bool] = lambda: False,
    ) -> ConfinedResult:
        inside, stop = self._inside, threading.Event()

        def notice_a_stop() -> None:
            if inside.interrupted.is_set() or hangs():
                stop.set()

        self._show(f"$ {command}")
        with (
            tempfile.TemporaryDirectory(prefix="init-", dir=inside.repo.local_dir) as scratch,
            ticking(notice_a_stop),
        ):
            done = run_confined(
                sandbox,
                kind,
                command,
                root=inside.repo.root,
                scratch=Path(scratch),
                timeout=seconds,
                stop=stop,
            )
        if inside.interrupted.is_set():
            raise RoleMuxError(
                "INTERRUPTED", "Interrupted, so nothing was saved.", exit_code=EXIT_FAILED, retryable=True
            )
        return done


def _last_line(output: str) -> str:
    """The last that names an error, if any does."""
    lines = [line for line in without_escapes(output).splitlines() if line.strip()]
    telling = [line for line in lines if re.search(r"(?i)error\b|not found|no module|failed", line)]
    return one_line("".join((telling or lines)[-1:]), 160)
