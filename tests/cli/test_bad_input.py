import io

import pytest

from tests.support.scripted import done, write
from tests.support.stand_in_codex import codex as codex

START = ("quick", "start", "--task", "Change a")


def test_bad_input_exits_2_with_one_object_that_says_why_and_changes_nothing(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.implemented("Change a", "--id", "built")
    project.started("Change a", "--id", "new")
    stored, calls = project.stored_state(), project.provider.request_count
    respond = ("approval", "respond", "built", "--gate", "code-1", "--human-confirmed", "--decision")

    for command, said in [
        (("statuss",), "Did you mean 'status'"),
        (("diff",), "could mean 2 tasks"),
        (("plan",), "subcommand"),
        (("implement",), "could mean 2 tasks"),
        (("status", "built", "--bogus"), "rolemux help status"),
        (("status", "biult"), "Did you mean 'built'"),
        (("status", "../../HEAD"), "rolemux list"),
        (("implement", "nope"), "rolemux list"),
        (START, "--scope"),
        ((*START, "--task-file", "notes.txt", "--scope", "a.py"), "not both"),
        (("quick", "start", "--task-file", "missing.md", "--scope", "a.py"), "missing.md"),
        (("quick", "start", "--task", "  ", "--scope", "a.py"), "empty"),
        (("quick", "start", "--task", "x" * 300_000, "--scope", "a.py"), "limit"),
        ((*START, "--scope", "."), "whole repository"),
        ((*START, "--scope", ""), "empty"),
        ((*START, "--scope", "a.py", "--id", "built"), "exists"),
        ((*START, "--scope", "a.py", "--id", "Built"), "lower-case"),
        ((*START, "--scope", "a.py", "--id", "a--b"), "single hyphens"),
        ((*START, "--scope", "a.py", "--check", ""), "empty"),
        (("run",), "rolemux resume ID"),
        (("run", "Change a", "--task", "Change b"), "either"),
        (("run", "Change a", "--scope", ""), "empty"),
        (("implement", "built"), "rolemux code review built"),
        (("implement", "answer", "new", "--answer", "Yes"), "rolemux implement new"),
        (("code", "review", "new"), "rolemux implement new"),
        (("plan", "review", "built"), "rolemux code review built"),
        (("plan", "revise", "built", "--feedback", "No"), "rolemux code review built"),
        (("plan", "graph", "built"), "has no plan"),
        (("work", "start", "built", "api"), "has no plan"),
        (("work", "integrate", "built"), "has no plan"),
        (("retry", "new"), "nothing to retry"),
        ((*respond, "approve"), "not a gate"),
        ((*respond, "yes"), "request_changes"),
        ((*respond, "request_changes"), "--feedback"),
        (("budget", "extend", "new", "--human-confirmed"), "Name a limit"),
        (("budget", "extend", "new", "--turns", "0", "--human-confirmed"), "range"),
        (("budget", "extend", "new", "--turns", "1", "--role", "planner", "--human-confirmed"), "no role"),
        (("amend", "new", "--role", "implementer", "--human-confirmed"), "--runner"),
        (
            ("amend", "new", "--role", "reviewer", "--runner", "clade", "--model", "m"),
            "Did you mean 'claude'",
        ),
        (("wait", "new", "--timeout", "soon"), "not a valid"),
    ]:
        result = project.rolemux(*command)
        assert result.exit_code == 2 and said in result.error["message"], (command[:3], result)
        assert result.error["retryable"] is False
    assert (project.stored_state(), project.provider.request_count) == (stored, calls)


def test_a_bad_configuration_names_the_file_and_the_key(project):
    project.configure("review_max_round = 3")

    message = project.rolemux(*START, "--scope", "a.py").error["message"]

    assert "config.toml" in message and "Did you mean 'review_max_rounds'" in message


def test_without_profiles_the_error_gives_the_commands_for_the_installed_clis(repository, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda program: program if program in ("claude", "codex") else None)

    message = repository.rolemux(*START, "--scope", "a.py").error["message"]

    assert "rolemux init" in message
    assert "rolemux configure --global --role implementer --runner claude --model opus" in message
    assert "rolemux configure --global --role reviewer --runner codex --model " in message


def test_the_model_that_it_proposes_is_the_catalogs_first_current_one(repository, codex):
    codex.offers("luna", sol="luna")

    assert "--runner codex --model luna" in repository.rolemux(*START, "--scope", "a.py").error["message"]


def test_outside_a_repository_the_error_says_so(project, tmp_path):
    assert project.rolemux("list", folder=tmp_path).code == "NOT_A_REPOSITORY"


@pytest.mark.parametrize("saved", [b"Fix caf\xc3\xa9\nwell\n", b"\xef\xbb\xbfFix caf\xc3\xa9\r\nwell\r\n"])
@pytest.mark.parametrize("path", ["task.md", "-"])
def test_a_task_file_reads_the_same_however_it_was_saved(project, monkeypatch, saved, path):
    project.write("task.md", saved)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved)))

    task = project.rolemux("quick", "start", "--task-file", path, "--scope", "a.py").id

    assert task.startswith("fix-cafe-well-")
    assert project.rolemux("status", task, "--full").text == "Fix café\nwell"
