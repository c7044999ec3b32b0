"""Keys are planted everywhere, and everything that can be sent is sent."""

import hashlib
import json

from tests.github.test_review_pr import colleague  # noqa: F401
from tests.support.scripted import ask, done, finding, plan, reply, unit, write


class Planter:
    """Gives each place its own secrets, one of each kind, so that a failure says where it came from."""

    def __init__(self, project, monkeypatch):
        self.in_env_file, self.in_environment = "blue-horse-staple-7", "green-lamp-river-3"
        self.planted = {self.in_env_file: ".env", self.in_environment: "the environment"}
        project.write(".git/info/exclude", ".env\n")
        project.write(".env", f"DB_PASSWORD={self.in_env_file}\n")
        monkeypatch.setenv("SHOP_TOKEN", self.in_environment)

    def token(self, place):
        random = hashlib.sha256(place.encode()).hexdigest()
        self.planted[random[:8]] = place
        return f"ghp_{random[:36]}"

    def __call__(self, place):
        password = self.token(f"the URL in {place}").removeprefix("ghp_")[:12]
        return f"{self.token(place)} pg://me:{password}@db {self.in_env_file} {self.in_environment}"

    def found_in(self, text):
        return [place for secret, place in self.planted.items() if secret in text]


def verdict(said, place, *findings, resolved=()):
    judged = "changes_requested" if any(each["severity"] == "major" for each in findings) else "approved"
    return reply({"verdict": judged, "summary": said(place), "resolved": resolved, "findings": findings})


def story(said, turn):
    parts = {name: said(f"{name} {turn}") for name in ("title", "description")}
    return done(said(f"summary {turn}"), caveats=[said(f"caveat {turn}")], **parts)


def test_no_planted_key_reaches_the_remote_or_github(hub, project, github, colleague, monkeypatch, tmp_path):  # noqa: F811
    said, requests, answer = Planter(project, monkeypatch), [], github.answer

    def overheard(method, url, authorization, sent):
        requests.append(json.dumps([url, sent]))
        return answer(method, url, authorization, sent)

    def succeeds(*arguments, exit_code=0):
        result = project.rolemux(*arguments)
        assert result.exit_code == exit_code, result
        return result

    monkeypatch.setattr(github, "answer", overheard)
    hub.configure(f"notify = 'cat >> {tmp_path / 'notified'}'")

    # A review of a colleague's pull request.
    inline, general = finding(said("inline"), line=2), finding(said("general"), path="src/b.py")
    project.reviewer.will(
        verdict(said, "posted verdict", inline | {"repro": f"! : {said('repro')}"}, general)
    )
    succeeds("review", "--pr", "1", "--id", "theirs", "--post", exit_code=5)

    # A task from an issue, with a question, a failed check and a rejected draft.
    github.open_issue(said("issue title"), said("issue"), ("colleague", said("issue comment")))
    attachment = tmp_path / f"{said.token('attachment name')}.txt"
    attachment.write_text(said("attachment"))
    project.implementer.will(ask(said("question")))
    project.implementer.will(write("a.py", f"fails = '{said('failing file')}'\n"), story(said, 1))
    project.implementer.will(write("a.py", f"a = '{said('draft')}'\n"), story(said, 2))
    project.implementer.will(write("a.py", "a = 2\n"), story(said, 3))
    project.reviewer.will(verdict(said, "rejection", finding(said("finding"))))
    project.reviewer.will(verdict(said, "approval", finding(said("minor"), "minor"), resolved=["F1"]))
    options = ["--check", f"echo {said('check')}; ! grep fails a.py", "--generate", f": {said('generator')}"]
    options += ["--scope", "a.py", "--issue", max(github.issues), "--attach", attachment]
    job = project.rolemux("run", said("task"), *options).id
    assert said("task") in project.implementer.last_request.prompt
    assert project.rolemux("tell", job, said("answer")).status == "approval_required"
    succeeds("push")
    succeeds("approval", "publish", job)

    # Comments on the draft, and then the person's own feedback.
    github.comment(said("comment"))
    hub.will_fix()
    assert hub.sync(job).imported == 1
    gate = hub.reviewed(job, "F3")
    project.implementer.will(write("a.py", "a = 4\n"), story(said, 4))
    project.decide(gate, "request_changes", said("feedback"))
    gate = hub.reviewed(job, "F4")
    succeeds("approval", "publish", job)
    assert project.decide(gate, "approve", said("last word")).phase == "completed"
    succeeds("commit", job, "-m", said("commit message"))
    assert succeeds("pr", job).status == "opened"

    # A plan.
    planned = unit("b", instructions=said("instructions"), checks=[f": {said('unit check')}"])
    project.planner.will(plan(planned, summary=said("plan"), checks=[f": {said('plan check')}"]))
    project.reviewer.will(verdict(said, "plan verdict"))
    assert project.rolemux("run", said("plan's task"), "--id", "whole").approval_kind == "plan"
    succeeds("approval", "publish", "whole")
    succeeds("push", job, "whole", "theirs", "--human-confirmed")

    received = {
        "remote": hub.everything_on_the_remote() + hub.remote.git("for-each-ref"),
        "GitHub": "".join(requests).replace("\\u2060", "").replace("\\n", ""),
        "notify": (tmp_path / "notified").read_text(),
    }
    for who, text in received.items():
        assert "[key removed" in text, who
        assert said.found_in(text) == [], who


def test_a_key_in_a_file_stops_the_draft_and_the_pull_request(hub, project):
    key = "ghp_" + "a1" * 18
    gate = project.at_gate(files={"a.py": f"a = 2\nkey = '{key}'\n"})

    draft = hub.publish(gate.id)
    project.decide(gate)
    delivery = project.rolemux("pr", gate.id)

    for stopped in (draft, delivery):
        assert stopped.code == "CONFIRMATION_REQUIRED" and "a.py:2" in stopped.error["message"], stopped
    assert key not in hub.everything_on_the_remote() and not hub.github.pulls
    assert project.rolemux("pr", gate.id, "--human-confirmed").status == "opened"
