"""Finds the past commits whose tests fail on the parent and pass on the commit. No model is called."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from rolemux.errors import RoleMuxError
from rolemux.evidence.paths import is_test_path
from rolemux.evidence.results import Run
from rolemux.evidence.versions import Versions
from rolemux.gitstore.changes import afters, befores, diff
from rolemux.gitstore.checkout import is_submodule
from rolemux.gitstore.commits import Commit, read_commit
from rolemux.gitstore.lone_commits import copy_objects, past_commits
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import read_tree, tree_of
from rolemux.replay.benches import Benches
from rolemux.replay.commits import code_in, patch_of, split_commit
from rolemux.replay.records import REASONS, PastTask, Reason, Suite
from rolemux.replay.store import Findings
from rolemux.replay.testing import Tester, testing_on
from rolemux.tasks.digests import digest
from rolemux.tasks.limits import PROMPT_DIFF_BYTES
from rolemux.text import counted, one_line
from rolemux.workspace.privacy import harmless, without_credentials
from rolemux.workspace.workspace import Workspace

_MOST_COMMITS = 5000
_MOST_FILES = 100
# Before a change of test runner no commit is a task, so the search ends after so many in a row.
_MOST_MISSES = 30
_WITHOUT_A_RUN = ("no_tests", "no_code", "too_large")
# A busy machine or a missing package may be the cause, so such a commit is tried again next time.
_NOT_KEPT = ("timed_out", "flaky", "fails_after")
_SHORTEST_LIMIT_SECONDS = 30
_SLOWER_BY = 10
_ERROR = re.compile(r"\b\w*Error: .*")


class Mined(Struct, frozen=True):
    suite: Suite
    tasks: list[PastTask]
    left_out: dict[Reason, int]


class _Verdict(Struct, frozen=True, omit_defaults=True):
    """What a commit's tests showed: a task, or the reason why it is none."""

    task: PastTask | None = None
    reason: Reason | None = None
    cause: str = ""
    """The error that kept the tests from running, which is often a dependency that has since been dropped."""


def mine(benches: Benches, checks: Sequence[str], wanted: int) -> Mined:
    """Tries commits from the newest on, until `wanted` of them are tasks."""
    workspace, values = benches.workspace, benches.workspace.config.values
    head = workspace.repo.commit_id("HEAD")
    if head is None:
        raise RoleMuxError("NO_TASKS", "This repository has no commit yet, so there is nothing to replay.")
    try:
        borrowed = benches.make("mining", head)
        # Set-up installs afresh each time, so what it installs is known by the commit that it ran on.
        installed = head if values.worktree.setup else {path: copy.stamp for path, copy in borrowed.items()}
        terms = [list(checks), values.evidence.tests, values.check_timeout_seconds, repr(values.sandbox)]
        findings = Findings(workspace.repo, digest([*terms, installed])[:16])
        bench = benches.open("mining", workspace.config, "replay")
        with testing_on(benches, bench) as tester:
            return _Miner(workspace, bench, tester, findings, checks).mine(wanted)
    finally:
        benches.remove("mining")


class _Miner:
    def __init__(
        self,
        workspace: Workspace,
        bench: Workspace,
        tester: Tester,
        findings: Findings,
        checks: Sequence[str],
    ) -> None:
        self._workspace, self._bench, self._tester, self._findings = workspace, bench.repo, tester, findings
        self._globs = workspace.config.values.evidence.tests
        self._today = tree_of(bench.repo, bench.repo.commit_id("HEAD"))
        self._suite = findings.find("suite", Suite) or self._try_today(checks)

    def mine(self, wanted: int) -> Mined:
        repo = self._workspace.repo
        tasks: list[PastTask] = []
        left_out: Counter[Reason] = Counter()
        misses = 0
        for commit_id in past_commits(repo, _MOST_COMMITS):
            if len(tasks) == wanted or misses == _MOST_MISSES:
                break
            commit = read_commit(repo, commit_id)
            if reason := _reason_in_the_paths(repo, commit, self._globs):
                left_out[reason] += 1
                continue
            verdict = self._findings.find(commit.id, _Verdict) or self._try(commit, len(tasks), wanted)
            if verdict.task:
                tasks.append(verdict.task)
                misses = 0
            elif verdict.reason:
                left_out[verdict.reason] += 1
                misses += verdict.reason not in _WITHOUT_A_RUN
        return Mined(self._suite, tasks, dict(left_out))

    def _try_today(self, checks: Sequence[str]) -> Suite:
        """Learns from HEAD which checks name their tests, and how long a run may take."""
        limit = self._workspace.config.values.check_timeout_seconds
        naming, slowest, output = [], 0.0, ""
        for check in checks:
            self._workspace.announce("replay", f"$ {check}")
            run = self._tester.run(self._today, check, limit)
            slowest, output = max(slowest, run.seconds), run.output
            if run.named("passed") and not run.timed_out:
                naming.append(check)
        if not naming:
            message = (
                "No check reported a passing test by name, on HEAD and in the sandbox. Give --check a "
                "command that runs pytest, unittest, Jest, Vitest, `node --test`, `go test` or `cargo test`. "
                f"The last one printed:\n{harmless(self._workspace, output).strip() or 'nothing'}"
            )
            raise RoleMuxError("NO_NAMED_TESTS", message)
        seconds = max(_SHORTEST_LIMIT_SECONDS, round(_SLOWER_BY * slowest))
        suite = Suite(checks=tuple(checks), naming=tuple(naming), seconds=min(seconds, limit or seconds))
        self._findings.keep("suite", suite)
        return suite

    def _try(self, commit: Commit, found: int, wanted: int) -> _Verdict:
        verdict = self._validate(commit)
        if verdict.reason not in _NOT_KEPT:
            self._findings.keep(commit.id, verdict)
        if verdict.reason in _WITHOUT_A_RUN:
            return verdict
        said = ""
        if verdict.task:
            said = (
                f"task {found + 1} of {wanted}, with {counted(len(verdict.task.hidden_tests), 'hidden test')}"
            )
        elif verdict.reason:
            said = f"left out, with {REASONS[verdict.reason]}"
        self._workspace.announce("replay", f"{commit.id[:8]}: {said}")
        if verdict.cause:
            self._workspace.announce("replay", f"{commit.id[:8]}: {verdict.cause}")
        return verdict

    def _validate(self, commit: Commit) -> _Verdict:
        """Runs the commit's tests twice on the commit, and twice on its parent's code."""
        repo, suite = self._workspace.repo, self._suite
        with repo.only_looking():
            versions = split_commit(self._workspace, commit.parents[0], commit.id, suite.checks)
            if reason := _reason_in_the_contents(repo, versions):
                return _Verdict(reason=reason)
            parent, before, after = versions.old, versions.new_tests_on_old_code, versions.new
            copy_objects(repo, self._bench.git_dir, [parent, before, after, f"^{self._today}"])
        # Rust's tests are cut out of the code, and so can be given to an attempt.
        others = (path for path in read_tree(repo, after) if not path.endswith(".rs"))
        code = {path for path in others if not is_test_path(path, self._globs)}
        runs_after: list[Run] = []
        runs_before: list[Run] = []
        for why_not in ("passes_before", "flaky"):
            for tree, runs in ((after, runs_after), (before, runs_before)):
                runs.append(self._tester.run_suite(tree, suite))
                if runs[-1].timed_out:
                    return _Verdict(reason="timed_out")
                if not runs_after[0].named("passed"):
                    errors = _ERROR.findall(harmless(self._workspace, runs_after[0].output))
                    return _Verdict(reason="fails_after", cause="".join(errors[-1:]))
            hidden, old = _hidden_and_old(runs_before, runs_after, code)
            if not hidden:
                return _Verdict(reason=why_not)
        on_parent = {check: self._tester.run_plainly(parent, check, suite.seconds) for check in suite.checks}
        if any(run.timed_out for run in on_parent.values()):
            return _Verdict(reason="timed_out")
        task = PastTask(
            commit=commit.id,
            parent=commit.parents[0],
            subject=one_line(without_credentials(self._workspace, commit.subject), 200),
            hidden_tests=tuple(sorted(hidden)),
            old_tests=tuple(sorted(old)),
            checks=tuple(check for check, run in on_parent.items() if run.passed),
        )
        return _Verdict(task=task)


def _hidden_and_old(before: list[Run], after: list[Run], code: set[str]) -> tuple[set[str], set[str]]:
    """Of the tests that always pass on the commit: those that never pass before it, and those that always do.

    A new test inside a file of `code`, such as a doctest, is neither, since no attempt could have it.
    """
    passing = set.intersection(*(set(run.named("passed")) for run in after))
    passed_before = [set(run.named("passed")) for run in before]
    hidden = set()
    for name in passing.difference(*passed_before):
        if name in before[0].tests or name.partition("::")[0] not in code:
            hidden.add(name)
    return hidden, passing.intersection(*passed_before)


def _reason_in_the_paths(repo: Repository, commit: Commit, globs: Sequence[str]) -> Reason | None:
    """It leaves out most commits, and reads no file."""
    if not commit.parents or not repo.commit_id(commit.parents[0]):
        return "no_parent"
    change = diff(repo, repo.tree_id(commit.parents[0]), repo.tree_id(commit.id))
    if not any(is_test_path(path, globs) or path.endswith(".rs") for path in change):
        return "no_tests"
    if len(change) > _MOST_FILES or is_submodule(*befores(change).values(), *afters(change).values()):
        return "too_large"
    return None


def _reason_in_the_contents(repo: Repository, versions: Versions) -> Reason | None:
    if not versions.files and not versions.written:
        return "no_tests"
    if not code_in(repo, versions):
        return "no_code"
    patch = patch_of(repo, diff(repo, versions.old, versions.new))
    return "too_large" if len(patch.encode()) > PROMPT_DIFF_BYTES else None
