"""Looks at a pull request again and again, until something is to be done about it."""

import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from rolemux.github import rules
from rolemux.github.access import address_of, find_target
from rolemux.github.api import GitHubError
from rolemux.github.branch_rules import required_checks
from rolemux.github.checks import WORKFLOW_RUNS, read_checks
from rolemux.github.comments import new_comments
from rolemux.github.logs import output_of
from rolemux.github.pulls import Pull, Pulls
from rolemux.github.replies import post_reply
from rolemux.github.rules import Check
from rolemux.gitstore.remotes import fetch_objects, push_addresses, remote_tips
from rolemux.gitstore.revisions import would_conflict
from rolemux.outcome import Advisory, Problem
from rolemux.tasks.ids import root_id
from rolemux.tasks.inputs import Quote
from rolemux.tasks.mending import answered, replies_due
from rolemux.tasks.pull_request import Comment
from rolemux.tasks.task import Task
from rolemux.text import counted, listed, one_line, without_escapes
from rolemux.workspace.activity import CHECKS, Activity, clear_activity, save_activity
from rolemux.workspace.workspace import Workspace

_HEADS = "refs/heads/"
_MOST_LOGS = 5
_SECONDS_AFTER_A_FAILURE = 60
_SECONDS_BETWEEN_POSTS = 1


class Clock:
    """The time, and a sleep that `interrupted` ends."""

    def __init__(self, interrupted: threading.Event) -> None:
        self._interrupted = interrupted

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        self._interrupted.wait(seconds)


class Faults(NamedTuple):
    """What a fix has to deal with."""

    failed: list[str]
    logs: list[Quote]
    comments: list[Comment]


class Conflict(NamedTuple):
    base_tip: str


Ending = Literal["green", "merged", "closed", "timeout", "interrupted"] | Faults | Conflict | Problem


class Watcher:
    """Watches the commit that delivered one task. For the holder of that task's claim."""

    def __init__(self, workspace: Workspace, task: Task, clock: Clock) -> None:
        assert task.following and task.following.commit
        self._workspace, self._task, self._clock = workspace, task, clock
        self._following, self._commit = task.following, task.following.commit
        self._target = find_target(workspace.repo, workspace.config)
        self._review_bots = workspace.config.values.github.review_bots
        self._secrets = workspace.secrets()
        self._activity = Activity(CHECKS)
        self._pulls: Pulls | None = None
        self._before: list[Check] | None = None
        self._has_replied = False
        self._told: set[tuple[str, str]] = set()
        self.advisories: dict[str, Advisory] = {}
        self.progress = ""

    def watch(self, deadline: float | None) -> Ending:
        """Looks at least once. Neither a rate limit nor a lost connection ends it."""
        clock, pace = self._clock, rules.Pace(self._clock.now())
        self._announce(f"Following {self._following.url}")
        try:
            while not self._workspace.interrupted.is_set():
                least = 0.0
                try:
                    if ending := self._look():
                        return ending
                except GitHubError as error:
                    if not error.retryable:
                        raise
                    least = error.wait or _SECONDS_AFTER_A_FAILURE
                    self._show(error.message)
                counted_requests = self._pulls.api.transport.counted_requests if self._pulls else 0
                pause = max(least, pace.pause(clock.now(), counted_requests))
                if deadline is not None and clock.now() + pause > deadline:
                    clock.sleep(max(deadline - clock.now(), 0))
                    return "timeout"
                clock.sleep(pause)
            return "interrupted"
        finally:
            clear_activity(self._workspace, root_id(self._task.id), CHECKS)

    def _look(self) -> Ending | None:
        """One look at the pull request. None if there is nothing to do but wait."""
        if self._pulls is None:
            self._pulls = Pulls(self._target, self._secrets, stay_in_a_fork=False)
            self._secrets = self._pulls.api.secrets
        pulls = self._pulls
        pull = pulls.numbered(self._following.number)
        if pull.html_url.lower() != self._following.url.lower():
            message = f"It was delivered as {self._following.url}, but [github] leads to {pulls.repository}."
            return Problem("NO_GITHUB", message)
        if not pull.is_open:
            return "merged" if pull.merged_at else "closed"
        if pull.head.sha != self._commit:
            return self._moved_branch(pulls, pull)
        self._reply(pulls, pull)
        # GitHub starts no workflow for a pull request that conflicts, and its own answer may be stale.
        if not pull.mergeable:
            base_tip = self._base_tip(pull)
            if would_conflict(self._workspace.repo, base_tip, self._commit):
                return Conflict(base_tip)
        age = self._clock.now() - self._following.since
        checks = self._checks(pulls, pull, age)
        self._show(rules.progress_line(checks, age))
        return self._judge(pulls, pull, checks, age) if rules.is_time_to_judge(checks, age) else None

    def _moved_branch(self, pulls: Pulls, pull: Pull) -> Problem | None:
        """Git has the last word, since the API lags behind a push."""
        repo, name = self._workspace.repo, _HEADS + pull.head.ref
        tip = remote_tips(repo, push_addresses(repo, pulls.remote)[0], name).get(name)
        if tip in (None, self._commit):
            self._show("waiting for GitHub to see the push")
            return None
        message = (
            f"Somebody else has pushed {tip[:12]} to {one_line(pull.head.ref)}, in place of "
            f"{self._commit[:12]} or on top of it. RoleMux leaves the branch to them."
        )
        return Problem("BRANCH_MOVED", message)

    def _reply(self, pulls: Pulls, pull: Pull) -> None:
        if self._has_replied:
            return
        for reply in replies_due(self._task):
            try:
                post_reply(pulls, pull, self._task, reply)
            except GitHubError as error:
                if error.code != "GITHUB_REFUSED":
                    raise
                self._advise("NOT_ANSWERED", f"A comment has not got its reply. {error.message}")
                continue
            names = ", ".join(finding.id for finding in reply.findings)
            self._task = self._workspace.record(
                self._task.id, f"Reply to {names}", partial(answered, reply=reply)
            )
            self._announce(f"Replied to {one_line(reply.findings[0].message, 200)}")
            self._clock.sleep(_SECONDS_BETWEEN_POSTS)
        self._has_replied = True

    def _base_tip(self, pull: Pull) -> str:
        """The base branch's commit, fetched."""
        repo, name = self._workspace.repo, _HEADS + pull.base.ref
        address = address_of(repo, self._target)
        tips = remote_tips(repo, address, name)
        if name not in tips:
            raise GitHubError("GITHUB_REFUSED", f"The base branch {one_line(pull.base.ref)} is gone.")
        fetch_objects(repo, address, tips, [name])
        return tips[name]

    def _checks(self, pulls: Pulls, pull: Pull, age: float) -> list[Check]:
        """The commit's checks, and what else it waits for."""
        checks, unreadable, reported = read_checks(pulls, self._commit)
        if unreadable:
            message = f"The token may not read {listed(unreadable)}, so RoleMux has not seen those."
            self._advise("CHECKS_UNSEEN", message)
        checks += rules.late_checks(checks, self._checks_before(pulls), age)
        # The jobs of a workflow are check runs too.
        if set(unreadable) - {WORKFLOW_RUNS}:
            checks += rules.hidden_checks(checks, pull.mergeable_state, age)
        # Only now, so that no fix waits for a check that reports only after a success.
        elif all(check.state == "passed" for check in checks):
            required = required_checks(pulls, pull.base.ref)
            checks += rules.unreported_checks(required.contexts, reported, age)
            if not required.is_complete:
                checks += rules.hidden_checks(checks, pull.mergeable_state, age)
        if pull.mergeable is False:
            checks.append(Check("GitHub to find it free of conflicts", "pending"))
        for reviewer in pull.requested_reviewers or ():
            if reviewer.is_among(self._review_bots):
                checks.append(Check(f"the review by {one_line(reviewer.login)}", "pending"))
        for check in checks:
            if check.state in ("failed", "cancelled") and (check.name, check.state) not in self._told:
                self._told.add((check.name, check.state))
                self._announce(f"{check.state.capitalize()}: {check.name}")
        return checks

    def _checks_before(self, pulls: Pulls) -> list[Check]:
        """Those of the commit that a fix has mended."""
        if self._before is None:
            fix = self._following.fix
            mended = fix and (fix.replaces or self._task.work.base_commit)
            self._before = read_checks(pulls, mended).found if mended else []
        return self._before

    def _judge(self, pulls: Pulls, pull: Pull, checks: Sequence[Check], age: float) -> Ending | None:
        sorting = new_comments(pulls, pull, self._following.imported, self._review_bots)
        del sorting.skipped["own"]
        if sorting.skipped:
            self._advise("COMMENTS_SKIPPED", f"Skipped comments: {sorting.skipped_in_words}.")
        comments = [comment for comment in sorting.eligible if not comment.approves]
        on_base = []
        if rules.names_of(checks, "failed"):
            on_base = read_checks(pulls, self._base_tip(pull)).found
        verdict = rules.verdict(checks, on_base, bool(comments), age)
        if not isinstance(verdict, rules.Mend):
            return None if verdict == "wait" else verdict
        if inherited := rules.failing_on_both(checks, on_base):
            self._advise("FAILS_ON_BASE", rules.about_the_base(inherited))
        failed = [check.name for check in verdict.failures]
        comments = [replace(each, quoted_line=self._clean(each.quoted_line)) for each in comments]
        return Faults(failed, self._logs(pulls, verdict.failures), comments)

    def _logs(self, pulls: Pulls, failures: Sequence[Check]) -> list[Quote]:
        on_commit = f"failed on {self._commit[:12]}"
        logs = []
        for check in failures[:_MOST_LOGS]:
            source = f"the output of the check {self._clean(check.name)!r}, which {on_commit}"
            logs.append(Quote(source, output_of(pulls, check, self._clean), is_a_log=True))
        if others := [check.name for check in failures[_MOST_LOGS:]]:
            source = f"the names of {counted(len(others), 'further check')} that {on_commit}"
            logs.append(Quote(source, self._clean(listed(others, 50)), is_a_log=True))
        return logs

    def _clean(self, text: str) -> str:
        return self._secrets.strike(without_escapes(text))

    def _advise(self, code: str, message: str) -> None:
        self.advisories[code] = Advisory(code, message)

    def _announce(self, line: str) -> None:
        self._workspace.announce(root_id(self._task.id), line)

    def _show(self, progress: str) -> None:
        """Sets the line that the live view, `status` and `watch` show."""
        if progress != self.progress:
            self._announce(progress[:1].upper() + progress[1:])
        self.progress = progress
        self._activity = replace(self._activity, doing=progress, updated=time.time())
        save_activity(self._workspace, root_id(self._task.id), self._activity)
