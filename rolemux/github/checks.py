"""Reads a commit's check runs, statuses and workflow runs, as one list of checks."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from github.CommitStatus import CommitStatus
from github.GithubObject import GithubObject
from github.PaginatedList import PaginatedList
from github.WorkflowJob import WorkflowJob
from msgspec import Struct
from msgspec.structs import replace

from rolemux.github.api import GitHubError
from rolemux.github.pulls import Pulls
from rolemux.github.rules import Check, CheckState, Context, state_of, workflow_context
from rolemux.text import one_line

T = TypeVar("T")
WORKFLOW_RUNS = "workflow runs"
_STATUSES: dict[str, CheckState] = {"success": "passed", "failure": "failed", "error": "failed"}


class _Run(Struct, kw_only=True):
    """What a check run, a job and a workflow run have in common."""

    id: int
    name: str | None = None
    status: str | None = None
    conclusion: str | None = None
    html_url: str | None = None

    def as_check(self, workflow: "_Run | None" = None) -> Check:
        name = one_line(self.name or "unnamed")
        if workflow:
            name = f"{workflow.as_check().name} / {name}"
        if self.conclusion == "action_required":
            name += " (it needs somebody's action on GitHub)"
        return Check(
            name,
            state_of(self.status, self.conclusion),
            self.html_url or "",
            job=self.id if workflow else None,
            is_in_actions=workflow is not None or isinstance(self, _WorkflowRun),
        )


class _WorkflowRun(_Run, kw_only=True):
    workflow_id: int
    event: str
    path: str = ""
    check_suite_id: int | None = None


class _Numbered(Struct):
    id: int


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _CheckRun(_Run, kw_only=True):
    output: _Output
    check_suite: _Numbered | None = None
    app: _Numbered | None = None

    @property
    def context(self) -> Context:
        return Context(self.name or "", self.app.id if self.app else 0)


class _Status(Struct):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class Checks(NamedTuple):
    found: list[Check]
    unreadable: list[str]
    """The kinds of check that the token may not read."""
    reported: set[Context]
    """Those that were skipped are here too, since a branch's rules are content with that."""


def read_checks(pulls: Pulls, commit: str) -> Checks:
    """The checks of one commit, without those that were skipped, which show nothing.

    An invalid workflow has no check run, so its workflow run stands in.
    """
    repo, checks = pulls.github_repo, Checks([], [], set())

    def read(kind: str, pages: Iterable[GithubObject], shape: type[T]) -> list[T]:
        try:
            return pulls.api.read_all(pages, shape)
        except GitHubError as error:
            if error.status not in (403, 404):
                raise
            checks.unreadable.append(kind)
            return []

    github_commit = repo.get_commit(commit)
    # PyGithub's own call for this gives only the first page.
    status_pages = PaginatedList(
        CommitStatus, repo.requester, f"{github_commit.url}/status", None, list_item="statuses"
    )
    check_runs = read("check runs", github_commit.get_check_runs(), _CheckRun)
    runs = read(WORKFLOW_RUNS, repo.get_workflow_runs(head_sha=commit), _WorkflowRun)
    for status in read("statuses", status_pages, _Status):
        state = _STATUSES.get(status.state, "pending")
        url, summary = status.target_url or "", status.description or ""
        checks.found.append(Check(one_line(status.context), state, url, summary))
        checks.reported.add(Context(status.context))

    checks.reported.update(each.context for each in check_runs)
    checks.reported.update(workflow_context(run.path) for run in runs)

    by_suite: dict[int | None, list[_CheckRun]] = {}
    for check_run in check_runs:
        by_suite.setdefault(check_run.check_suite.id if check_run.check_suite else 0, []).append(check_run)
    # A run that a later one of its workflow has replaced, and perhaps cancelled, no longer counts.
    latest = {(run.workflow_id, run.event): run for run in sorted(runs, key=lambda run: run.id)}
    for run in latest.values():
        jobs = [_with_output(each, run) for each in by_suite.get(run.check_suite_id, ())]
        whole = run.as_check()
        if not jobs and whole.state == "failed":
            jobs = [job.as_check(run) for job in read("jobs", _job_pages(pulls, run), _Run)]
        checks.found.extend(jobs)
        is_told_by_jobs = any(whole.state in ("passed", job.state) for job in jobs)
        if not is_told_by_jobs:
            checks.found.append(whole)
    of_workflows = {run.check_suite_id for run in runs}
    for suite, members in by_suite.items():
        if suite not in of_workflows:
            checks.found.extend(_with_output(each, None) for each in members)
    return checks._replace(found=[check for check in checks.found if check.state != "skipped"])


def _with_output(check_run: _CheckRun, workflow: _WorkflowRun | None) -> Check:
    output = check_run.output
    summary = "\n".join(filter(None, [output.title, output.summary, output.text]))
    return replace(check_run.as_check(workflow), summary=summary, check_run=check_run.id)


def _job_pages(pulls: Pulls, run: _WorkflowRun) -> Iterable[WorkflowJob]:
    """A run's jobs. PyGithub's own call would first fetch the run again."""
    url = f"{pulls.github_repo.url}/actions/runs/{run.id}/jobs"
    return PaginatedList(WorkflowJob, pulls.github_repo.requester, url, None, list_item="jobs")
