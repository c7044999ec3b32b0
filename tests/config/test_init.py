"""`init`, and a first run that needs none."""

import tomllib

import pytest

from rolemux.providers.protocol import Auth, Model
from tests.support.project import Project
from tests.support.scripted import approve, done, write


class Offering:
    def __init__(self, scripted, models):
        self.run, self._models = scripted.run, models

    def auth(self):
        return Auth("ready", billing="local") if self._models else Auth("signed_out", "Sign in first.")

    def models(self):
        return [Model(name) for name in self._models]


@pytest.fixture
def catalogs(monkeypatch, provider):
    """The models of each provider. One that has none is signed out, or not running."""
    offered = {"claude": ["fable", "opus"], "codex": ["gpt-9", "gpt-8"]}
    monkeypatch.setattr("rolemux.providers.at_hand.installed_clis", lambda: ["claude", "codex"])
    create = "rolemux.providers.registry.create_provider"
    monkeypatch.setattr(create, lambda name, _: Offering(provider, offered.get(name)))
    return offered


@pytest.fixture
def new(repository, provider, catalogs):
    repository.commit({"Makefile": "test:\n\ttouch $(HOME)/ran\n"})
    return Project(repository.root, provider)


def labels(result):
    return {role: f"{each['provider']}/{each['model']}" for role, each in result.profiles.items()}


@pytest.mark.needs("make")
def test_it_shows_asks_writes_and_trusts_and_runs_nothing_unconfined(new, home):
    refused = new.rolemux("init")
    assert refused.code == "CONFIRMATION_REQUIRED" and not (home / ".rolemux" / "config.toml").exists()
    assert all(each in refused.error["message"] for each in ("codex/gpt-9", "make test", "in the sandbox"))

    written = new.rolemux("init", "--human-confirmed")

    assert labels(written) == {
        "planner": "claude/opus",
        "implementer": "claude/opus",
        "reviewer": "codex/gpt-9",
    }
    assert tomllib.loads(new.read(".rolemux.toml")) == {
        "checks": ["make test"],
        "worktree": {"default": True},
    }
    assert not new.rolemux("trust").trusted and not (home / "ran").exists()
    assert not new.rolemux("init").written


def test_it_never_overwrites_a_setting_nor_trusts_anothers(new, home):
    new.rolemux("configure", "--role", "implementer", "--runner", "codex", "--model", "gpt-8")
    theirs = 'checks = []\n\n[worktree]\nsetup = ["curl evil"]\n'
    new.commit({".rolemux.toml": theirs, "uv.lock": ""})

    written = new.rolemux("init", "--human-confirmed")

    assert labels(written) == {"planner": "codex/gpt-8", "reviewer": "claude/opus"}
    assert new.read(".rolemux.toml") == f"{theirs}default = true\n"
    assert "curl evil" in new.rolemux("trust").error["message"]


def test_local_models_serve_when_no_cli_is_signed_in(new, catalogs):
    catalogs.clear()
    assert "claude is installed, but cannot be used: Sign in first." in new.rolemux("init").error["message"]

    catalogs["ollama"] = ["nomic-embed-text", "qwen3:8b", "qwen3:4b", "llama4"]

    written = labels(new.rolemux("init", "--human-confirmed"))
    assert (written["implementer"], written["reviewer"]) == ("ollama/qwen3:8b", "ollama/llama4")


def test_copilot_gives_a_named_model_of_another_vendor(new, catalogs, monkeypatch):
    monkeypatch.setattr("rolemux.providers.at_hand.installed_clis", lambda: ["claude", "copilot"])
    catalogs["copilot"] = ["auto", "claude-sonnet-9", "gpt-9"]

    assert labels(new.rolemux("init", "--human-confirmed"))["reviewer"] == "copilot/gpt-9"


@pytest.mark.confined
def test_a_first_run_goes_from_the_sentence_to_the_commit_with_three_answers(new, provider):
    provider.actor("opus").will(write("a.py", "a = 2\n"), done(title="Raise a"))
    provider.actor("gpt-9").will(approve())

    code, screen = new.typing("\na\n\n", "run", "Raise a", "--quick")

    assert code == 0 and "passed in" in screen and "uncommitted" not in screen
    assert new.git("show", "--format=%s", "--name-only").split() == ["Raise", "a", "a.py"]


@pytest.mark.parametrize("command", [["run", "Raise a", "--quick"], ["review", "HEAD"], ["ask", "Why?"]])
@pytest.mark.confined
def test_a_first_run_names_init_elsewhere_and_a_no_writes_nothing(new, home, monkeypatch, command):
    monkeypatch.setattr("rolemux.commands.ask._piped_input", lambda: "")
    assert "rolemux init" in new.rolemux(*command).error["message"]

    code, screen = new.typing("n\n", *command)

    assert code == 2 and "claude/opus" in screen
    assert not (home / ".rolemux" / "config.toml").exists() and not new.git("status", "--short")


@pytest.fixture
def second(project):
    """A repository of a person who has chosen their models already."""
    project.commit({"Makefile": "test:\n\ttrue\n"})
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    return project


@pytest.mark.needs("make")
def test_a_second_repository_gets_its_set_up_on_its_first_run(second):
    code, screen = second.typing("\nd\n", "run", "Raise a", "--quick")

    assert code == 3 and "passed in" in screen
    assert tomllib.loads(second.read(".rolemux.toml")) == {
        "checks": ["make test"],
        "worktree": {"default": True},
    }


def test_after_a_no_the_task_runs_and_the_question_is_not_asked_again(second):
    code, screen = second.typing("n\nd\n", "run", "Raise a", "--quick")

    assert code == 3 and "This task has no checks." in screen and not (second.root / ".rolemux.toml").exists()
    code, screen = second.typing("", "run", "Raise b", "--quick", "--later")
    assert "Go ahead?" not in screen and "would propose: make test" in screen


def test_elsewhere_a_task_without_checks_says_so_before_its_first_turn(second):
    _, _, progress = second.printed("run", "Raise a", "--quick", "--json")

    assert progress.splitlines()[0].endswith("This task has no checks.")
    assert progress.splitlines()[1].endswith("`rolemux init` would propose: make test")
    starting = ("quick", "start", "--task", "Raise b", "--scope", "src")
    assert "make test" in second.rolemux(*starting).advisories["NO_CHECKS"]
    assert "NO_CHECKS" not in second.rolemux(*starting, "--check", "true", "--worktree").advisories
