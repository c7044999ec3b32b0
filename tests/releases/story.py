"""One story that stores every kind of task, and runs every command that prints JSON."""

import json
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from rolemux.providers.protocol import Auth, UsageReport
from rolemux.tasks.usage import Tokens
from tests.evidence.test_at_the_gate import CALC, FIXED, ODD, TESTS
from tests.github.hub import Hub, signed_in_github
from tests.github.test_follow import Clock, ci_wants
from tests.signing.conftest import SIGNERS, Keys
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
    reply,
    say,
    unit,
    write,
)

YES = "--human-confirmed"
UNITTEST = "python3 -B -m unittest"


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
        _in_worktrees(story, scratch / "daily")
        _in_a_tested_project(story, scratch / "tested")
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
    story.rolemux("resume", "planned")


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
    story.rolemux("help", "--all")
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


def _another_repository(story, folder):
    """Its results count, but it is not stored."""
    story.git("init", "-q", "--initial-branch=main", str(folder / "checkout"))
    another = Recording(folder / "checkout", story.provider)
    another.results = story.results
    another.configure()
    return another


def _in_worktrees(story, folder):
    daily = _another_repository(story, folder)
    daily.commit({"a.py": "a = 1\n", SIGNERS: Keys(folder).ssh(daily, "author")})
    with pytest.MonkeyPatch.context() as monkeypatch, signed_in_github(monkeypatch) as github:
        hub = Hub(daily, github, folder)
        _every_day(daily, hub)
    _a_night(daily)
    _a_race(daily)


def _every_day(story, hub):
    told = {"title": "Double a", "description": "Sets a to 2.", "caveats": ["Not run on Windows"]}
    story.implementer.will(ask("May I?", paths=["b.py"], commands=["true"]), write("a.py", "a = 3\n"), done())
    story.implementer.will(write("a.py", "a = 2\n"), done(**told))
    story.reviewer.will(approve(minor="a clearer name"), approve("F2"), approve())
    issue = hub.github.open_issue("a is wrong", "It should be 2.")
    story.rolemux(
        "run", "--issue", issue, "--scope", "a.py", "--check", "true", "--worktree", "--id", "daily"
    )
    story.rolemux("tell", "Yes", "--grant", YES)
    gate = story.rolemux("tell", "Two, not three", YES)
    for command in (["path"], ["log", "--transcript"], ["log", "--checks"], ["list", "--open"]):
        story.rolemux(*command)
    story.commit({"notes.txt": "Meanwhile\n"})
    story.git("push", "-q", "origin", "main")
    gate = story.rolemux("rebase")
    story.rolemux("approve", "--gate", gate.approval_id, "--sign", YES)
    story.rolemux("pr", YES)
    hub.remote.git("update-ref", "refs/pull/1/head", hub.pull.head)
    story.rolemux("review", "--pr", "1", "--post")
    story.rolemux("commit", "daily")
    for people in ("1", "2"):
        story.rolemux("verify", "HEAD~..", "--signers", SIGNERS, "--approvals", people)
    story.rolemux("verify", "HEAD~..", "--unsigned")


def _a_night(story):
    story.configure()
    story.planner.will(plan(unit("api")))
    story.reviewer.will(approve())
    story.rolemux("run", "Add an API", "--later", "--id", "night")
    story.rolemux("resume", "--all")
    edited = {"summary": "Less.", "complexity": "small", "units": [unit("cli")]}
    story.write("../plan.json", json.dumps(edited))
    gate = story.rolemux("plan", "edit", "night", "--from", "../plan.json", YES)
    story.implementer.will(write("cli.py", "cli = 1\n"), done())
    story.reviewer.will(approve())
    story.decide(story.rolemux("approve", "night", "--gate", gate.approval_id, YES))
    story.rolemux("commit", "night", "--branch", "night")
    story.planner.will(plan(unit("docs")))
    story.implementer.will(write("docs.py", "docs = 1\n"), done())
    story.reviewer.will(approve(), approve(), approve())
    story.rolemux("run", "Add docs", "--approve-plan", "--worktree", "--id", "unread")
    story.rolemux("abandon", "unread")


def _a_race(story):
    for model in ("ant", "bee"):
        story.provider.actor(model).will(write("raced.py", f"{model} = 1\n"), done())
    story.reviewer.will(reply({"winner": "a", "summary": "Plain."}), approve(), approve())
    racers = ("--implementer", "claude/ant", "--implementer", "codex/bee")
    story.rolemux("run", "Add a module", "--quick", "--check", "true", "--id", "raced", *racers)
    for command in (["compare"], ["pick", "raced", "b", YES], ["resume"], ["stats"], ["usage", "--all"]):
        story.rolemux(*command)


def _in_a_tested_project(story, folder):
    tested = _another_repository(story, folder)
    tested.commit({"a.py": "a = 1\n", "calc.py": CALC, "test_calc.py": TESTS})
    for part in (_at_a_gate_with_evidence, _a_replay, _a_branchs_fix):
        part(tested)
    with pytest.MonkeyPatch.context() as monkeypatch, signed_in_github(monkeypatch) as github:
        _a_followed_pull_request(tested, Hub(tested, github, folder), pretended_clock(monkeypatch))


def _at_a_gate_with_evidence(story):
    files = {"calc.py": FIXED, "test_calc.py": TESTS + ODD, "a.py": "a = 0\n"}
    story.implementer.will(meanwhile(lambda: story.rolemux("tell", "half", "Mind odd numbers")))
    story.implementer.will(*(write(*file) for file in files.items()), done(), done(), say("It halves."))
    story.reviewer.will(approve())
    gate = story.rolemux("run", "Mend half", "--quick", "--check", UNITTEST, "--id", "half")
    story.rolemux("ask", "--about", "half", "What does it do?")
    for options in (["--stat"], ["--name-only"]):
        story.rolemux("diff", "half", *options)
    story.rolemux("approval", "show", "half")
    story.rolemux("status", "half")
    story.rolemux("evidence", "half")
    story.rolemux("approve", "half", "--drop", "a.py", "--gate", gate.approval_id, YES)

    story.implementer.will(write("more.py", "more = 1\n"), done())
    story.reviewer.will(approve())
    story.rolemux("run", "Add more", "--scope", "more.py", "--from", "half", "--id", "more")
    (Path.home() / "rows.csv").write_text("1\n")
    story.implementer.will(ask("May I?", ports=[5432], readable=["~/rows.csv"]))
    story.rolemux("run", "Load rows", "--scope", "rows.py", "--id", "rows")
    story.rolemux("status")
    for task in ("more", "rows"):
        story.rolemux("abandon", task)
    story.rolemux("commit", "half", "--signoff")
    story.rolemux("stats")


def _a_replay(story):
    story.configure("[evidence]\nseconds = 0")
    size = ("--tasks", "1", "--check", UNITTEST)
    story.rolemux("replay", "--dry-run", *size)
    past = (*size, "--id", "past", "--implementer", "claude/ant", "--implementer", "codex/bee")
    story.rolemux("replay", *past)
    story.planner.will(reply({"request": "Halves are exact."}))
    for model, text in (("ant", FIXED), ("bee", f"{CALC}# Unsolved.\n")):
        story.provider.actor(model).will(write("calc.py", text), done())
    story.reviewer.will(approve(), approve())
    with patch("tests.support.scripted.TURN_TOKENS", Tokens(input_tokens=80, cost_usd=0.5)):
        story.rolemux("replay", *past, YES)
    story.configure()


def _a_branchs_fix(story):
    story.git("switch", "-qc", "mine")
    weakened = TESTS.replace("    def", "    @unittest.skip('')\n    def", 1)
    story.commit({"test_calc.py": weakened, "calc.py": CALC})
    story.git("switch", "-q", "main")
    for check in (UNITTEST, "false"):
        story.rolemux("evidence", "main..mine", "--check", check)
    story.reviewer.will(reject("It rounds"), approve("F1"))
    story.implementer.will(write("calc.py", FIXED), done())
    gate = story.rolemux("review", "mine", "--fix")
    story.decide(gate)
    story.rolemux("commit", gate.id)


def pretended_clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("rolemux.commands.follow.Clock", lambda interrupted: clock)
    monkeypatch.setattr("rolemux.commands.pr.time", SimpleNamespace(time=clock.now))
    return clock


def _a_followed_pull_request(story, hub, clock):
    story.decide(story.at_gate("Double a", "--id", "followed"))
    story.rolemux("pr", "followed", "--signoff", "--message", "Double a", "--follow", "--timeout", "0")
    ci_wants(hub, clock, "a = 3")
    story.implementer.will(write("a.py", "a = 3\n"), done())
    story.reviewer.will(approve())
    story.decide(story.rolemux("pr", "followed", "--follow"))
    story.rolemux("pr", "followed", "--follow")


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
    story.write("Makefile", "test:\n\ttrue\n")
    story.rolemux("init", YES)
    story.git("clean", "-qf", "Makefile", ".rolemux.toml")
    story.rolemux("configure", "--role", "planner", "--runner", "claude", "--model", "opus")
    story.rolemux("install", "--global", "--hosts", "claude")
    story.rolemux("completion", "bash")
