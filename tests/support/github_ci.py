"""The checks of the GitHub on loopback, and the other host where it stores logs."""

import itertools
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support.github_openapi import filled, named

_STEP_BEGAN, _STEP_ENDED = "2026-01-01T10:00:05", "2026-01-01T10:00:09"


@dataclass
class Job:
    """A job of Actions, or another app's check run. It runs for as long as it has no conclusion."""

    id: int
    name: str
    conclusion: str | None
    suite: int
    output: object = ()
    """The lines that its one real step printed."""
    summary: str | None = None
    annotations: list = field(default_factory=list)
    has_expired: bool = False
    app: int = 15368


@dataclass
class Run:
    id: int
    name: str
    jobs: list
    conclusion: str | None = None
    """By default that of its jobs."""


def _progress(conclusion):
    return {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}


def _conclusion_of(run):
    conclusions = {job.conclusion for job in run.jobs}
    worst = next((each for each in (None, "failure", "cancelled") if each in conclusions), "success")
    return run.conclusion or worst


class CI:
    def __init__(self, api_url):
        self.api_url, self._ids = api_url, itertools.count(1)
        self.runs, self.check_runs, self.statuses = defaultdict(list), defaultdict(list), defaultdict(dict)
        self.jobs, self.downloads = {}, []
        self.rules, self.protected = defaultdict(list), defaultdict(list)
        """For each branch, the rules of its rulesets, and the checks that its classic protection requires."""
        self.stale_links = 0
        """How many of the next links to a log will have expired by the time that they are used."""
        self._store = None

    def stop(self):
        if self._store:
            self._store.shutdown()
            self._store.server_close()

    def workflow(self, commit, name="CI", **conclusions):
        """Starts a workflow run, with a job for each keyword."""
        run = Run(next(self._ids), name, [])
        run.jobs = [self.check_run(commit, *job, suite=run.id) for job in conclusions.items()]
        self.runs[commit].append(run)
        return run

    def check_run(self, commit, name, conclusion, suite=None, **details):
        job = Job(next(self._ids), name, conclusion, suite or next(self._ids), **details)
        self.jobs[job.id] = job
        self.check_runs[commit].append(job)
        return job

    def status(self, commit, context, state, description=None):
        self.statuses[commit][context] = {"context": context, "state": state, "description": description}

    def answer(self, name, places, query, repository):
        match name:
            case "checks/list-for-ref":
                return {"check_runs": [self._check_run(job) for job in self.check_runs[places["ref"]]]}
            case "repos/get-branch-rules":
                return self.rules[unquote(places["branch"])]
            case "repos/get-branch":
                checks = self.protected[unquote(places["branch"])]
                required = {"contexts": [each["context"] for each in checks], "checks": checks}
                commit = {"author": {}, "committer": {}}
                return {"commit": commit, "protection": {"required_status_checks": required}}
            case "checks/list-annotations":
                return self.jobs[int(places["check_run_id"])].annotations
            case "repos/get-combined-status-for-ref":
                return {"state": "pending", "statuses": list(self.statuses[places["ref"]].values())}
            case "actions/list-workflow-runs-for-repo":
                return {"workflow_runs": [self._run(run) for run in reversed(self.runs[query["head_sha"]])]}
            case "actions/list-jobs-for-workflow-run":
                jobs = [job for job in self.jobs.values() if job.suite == int(places["run_id"])]
                return {"jobs": [self._job(job, repository) for job in jobs]}
            case "actions/get-job-for-workflow-run":
                return self._job(self.jobs[int(places["job_id"])], repository)

    def link_to_log(self, job):
        if self._store is None:
            self._store = ThreadingHTTPServer(("127.0.0.1", 0), _LogStore)
            self._store.ci = self
            threading.Thread(target=self._store.serve_forever, args=(0.01,), daemon=True).start()
        self.stale_links, signature = max(self.stale_links - 1, 0), "old" if self.stale_links else "good"
        return f"http://localhost:{self._store.server_port}/{job.id}?{signature}"

    def _check_run(self, job):
        shown = {"id": job.id, "name": job.name, "check_suite": {"id": job.suite}}
        shown["app"] = {"id": job.app, "owner": filled(named("simple-user"))}
        return {**shown, **_progress(job.conclusion), "output": {"summary": job.summary}}

    def _run(self, run):
        ids = {"id": run.id, "check_suite_id": run.id, "workflow_id": sum(run.name.encode())}
        ids["path"] = f".github/workflows/{run.name.lower()}.yml@main"
        return {**ids, "name": run.name, "event": "pull_request", **_progress(_conclusion_of(run))}

    def _job(self, job, repository):
        times = {"started_at": f"{_STEP_BEGAN}Z", "completed_at": f"{_STEP_ENDED}Z"}
        steps = [
            {"name": "Set up job", **_progress("success")},
            {"name": "Run the tests", **_progress(job.conclusion), **times},
        ]
        url = f"{self.api_url}/repos/{repository}/actions/jobs/{job.id}"
        return {"id": job.id, "name": job.name, "url": url, "steps": steps, **_progress(job.conclusion)}


def _log_of(job):
    yield "\ufeff2026-01-01T10:00:00.0000000Z Setting up the runner\n"
    for text in job.output:
        yield "".join(f"{_STEP_BEGAN}.5000000Z {line}\n" for line in text.split("\n"))
    yield f"{_STEP_ENDED}.1000000Z ##[error]Process completed with exit code 1.\n"
    yield f"{_STEP_ENDED}.2000000Z Cleaning up the runner\n"
    yield "2026-01-01T10:00:10.0000000Z Cleaning up orphan processes\n"


class _LogStore(BaseHTTPRequestHandler):
    def do_GET(self):
        ci = self.server.ci
        ci.downloads.append(dict(self.headers))
        job_id, _, signature = self.path[1:].partition("?")
        self.send_response(200 if signature == "good" else 403)
        self.end_headers()
        if signature == "good":
            for part in _log_of(ci.jobs[int(job_id)]):
                self.wfile.write(part.encode())

    def log_message(self, *_):
        pass
