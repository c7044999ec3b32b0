"""One story that stores every kind of task, and runs every command that prints JSON."""

from unittest.mock import patch

import pytest

from rolemux.providers.protocol import Auth, UsageReport
from rolemux.tasks.usage import Tokens
from tests.github.hub import Hub, signed_in_github
from tests.support.model_server import ModelServer, Say
from tests.support.project import Project
from tests.support.scripted import (
    ScriptedProvider,
    approve,
    ask,
    done,
    fail,
    meanwhile,
    plan,
    reject,
    unit,
    write,
)

YES = "--human-confirmed"


class Recording(Project):
    def __init__(self, root, provider):
        super().__init__(root, provider)
        self.results = []

    def rolemux(self, *arguments, folder="."):
        self.results.append(super().rolemux(*arguments, folder=folder))
        return self.results[-1]


def tell(repository, scratch):
    """Every command's result."""
    story = Recording(repository.root, ScriptedProvider())
    story.configure("review_max_rounds = 2")
    with patch("rolemux.providers.registry.create_provider", lambda name, settings: story.provider):
        for part in (_a_committed_task, _a_plan, _troubles, _a_review, _looking):
            part(story)
        remote = _a_pull_request(story, scratch)
    _sharing(story, remote, scratch / "clone")
    _conversation(story)
    _setting_up(story)
    return story.results


def _a_committed_task(story):
    story.implementer.will(
        ask("Two or three?"), write("a.py", "a = 3\n"), done(), write("a.py", "a = 2\n"), done()
    )
    story.reviewer.will(reject("not three"), approve("F1", minor="a clearer name"))
    task = story.rolemux("implement", story.started("Double a", "--id", "committed", "--check", "true")).id
    gate = story.follow(story.follow(story.rolemux("implement", "answer", task, "--answer", "Two")))
    story.rolemux("approval", "show", task)
    story.decide(gate, "discuss", "Why two?")
    story.decide(gate)
    for command in ("undo", "apply", "commit"):
        story.rolemux(command, task)
    story.git("commit", "-q", "--amend", "-m", "Double a, reworded")
    story.rolemux("verify", "HEAD", "--annotate")
    story.rolemux("verify", "HEAD~")


def _a_plan(story):
    units = (
        unit("api", context_group="core"),
        unit("cli", after=["api"], context_group="core", checks=["true"]),
    )
    story.planner.will(ask("CSV?"), plan(units[0]), plan(*units))
    story.reviewer.will(approve(), approve())
    story.rolemux("plan", "start", "--task", "Add export", "--id", "planned")
    story.follow(story.rolemux("plan", "answer", "planned", "--answer", "Yes"))
    story.decide(story.follow(story.rolemux("plan", "revise", "planned", "--feedback", "A command too")))
    story.approved_unit("planned", "api")
    story.rolemux("plan", "graph", "planned", "--full")
    story.approved_unit("planned", "cli")
    story.reviewer.will(approve())
    story.rolemux("work", "integrate", "planned")
    story.rolemux("run", "--resume", "planned")


def _troubles(story):
    task = story.started("Change b", "--id", "stuck", scope="src")
    busy = meanwhile(lambda: [story.rolemux(command, task) for command in ("status", "implement")])
    spent = UsageReport(Tokens(input_tokens=7, cost_usd=0.5))
    story.implementer.will(
        write("src/b.py", "b = 2\n"), busy, spent, fail("RATE_LIMITED", retry_at=1_800_000_000)
    )
    story.rolemux("implement", task)
    story.rolemux("wait", task)
    story.rolemux("cancel", task)
    story.implementer.will(write("notes.txt", "stray\n"), done(), done(), done())
    story.rolemux("retry", task)
    story.rolemux("scope", "extend", task, "--scope", "notes.txt", YES)
    story.rolemux("amend", task, "--check", "true", YES)
    story.reviewer.will(
        meanwhile(lambda: story.write("src/b.py", "b = 3\n")), approve(), reject("no"), reject()
    )
    story.follow(story.follow(story.rolemux("retry", task)))
    story.write("src/b.py", "b = 4\n")
    story.follow(story.rolemux("work", "adopt", task, "--note", "By hand"))
    story.configure("task_max_tokens = 1")
    story.implementer.will(write("c.py", "c = 1\n"), done())
    story.rolemux("run", "Add c", "--scope", "c.py", "--id", "abandoned")
    story.rolemux("budget", "extend", "abandoned", "--tokens", "500", YES)
    story.rolemux("abandon", "abandoned")
    story.rolemux("implement", "unknown")


def _a_review(story):
    story.configure('[[panel]]\nprovider = "claude"\nmodel = "member"')
    story.reviewer.will(approve())
    story.provider.actor("member").will(reject("a race"))
    story.rolemux("review", "--id", "reviewed")


def _looking(story):
    for task in ("committed", "planned", "stuck"):
        for command in (["status"], ["log"], ["diff"], ["usage"], ["budget", "show"]):
            story.rolemux(*command, task)
    for command in (["status", "committed", "--full"], ["list"], ["stats"], ["version"], ["help"]):
        story.rolemux(*command)
    story.provider.auth = lambda: Auth("ready", version="1.0", billing="subscription", caveat="A stand-in.")
    story.rolemux("doctor")


def _a_pull_request(story, scratch):
    """Returns the remote's folder."""
    with pytest.MonkeyPatch.context() as monkeypatch, signed_in_github(monkeypatch) as github:
        hub = Hub(story, github, scratch)
        options = ("--id", "published", "--generate", "echo 1 > made.txt")
        task = hub.published("Add d", *options, scope="d.py,made.txt", files={"d.py": "d = 1\n"}).id
        github.comment("Why one?")
        github.comment("Looks fine.", by="ci[bot]")
        story.implementer.will(done(disputed={"F1": "The task asks for one."}))
        hub.sync(task)
    return hub.remote.root


def _sharing(story, remote, clone):
    story.git("clone", "-q", str(remote), str(clone))
    story.rolemux("push", YES)
    for command in (
        ["pull"],
        ["apply", "planned"],
        ["trust", "planned", YES],
        ["apply", "planned"],
        ["prune"],
    ):
        story.rolemux(*command, folder=clone)


def _conversation(story):
    with ModelServer() as server:
        local = f'[providers.lmstudio]\nbase_url = "{server.url}/v1"'
        roles = [
            f'[profiles.{role}]\nprovider = "lmstudio"\nmodel = "talker"' for role in ("reasoner", "executor")
        ]
        story.configure("\n".join([local, *roles]))
        server.script("talker", Say("It is in France."), Say("Paris."))
        with patch("sys.stdin", None):
            story.rolemux("ask", "Where is the Louvre?")
        story.rolemux("sessions")
        story.rolemux("check")
        story.rolemux("models", "--runner", "lmstudio")


def _setting_up(story):
    story.rolemux("configure", "--role", "planner", "--runner", "claude", "--model", "opus")
    story.rolemux("install", "--global", "--hosts", "claude")
    story.rolemux("completion", "bash")
