"""Whole tasks on a model API: what is counted, what is recorded, and how one goes on."""

import pytest

from tests.providers.harness import DONE
from tests.support.model_server import Fail, ModelServer, Reply, Rerouted, Write

APPROVED = {"verdict": "approved", "summary": "Fine.", "findings": [], "resolved": []}
FULL = Fail(400, {"type": "exceed_context_size_error", "message": "Too long."})


@pytest.fixture
def server(repository, home):
    with ModelServer() as server:
        (home / ".rolemux").mkdir()
        (home / ".rolemux/config.toml").write_text(
            f'pxpipe = false\n[providers.lab]\nkind = "openai"\nbase_url = "{server.url}"\n'
            '[profiles.implementer]\nprovider = "lab"\nmodel = "prod-sonnet"\n'
            '[profiles.reviewer]\nprovider = "lab"\nmodel = "local"\n'
        )
        yield server


def test_max_turns_allows_exactly_that_many_requests(repository, server, home):
    with (home / ".rolemux/config.toml").open("a") as file:
        file.write("[budgets.implementer]\nmax_turns = 1\n")
    server.script("prod-sonnet", Write("a.py", "a = 2\n"), Reply(DONE))

    spent = repository.rolemux("implement", repository.started())

    assert (spent.limit, spent.changed_files, len(server.requests)) == ("max_turns", ["a.py"], 1)
    assert repository.rolemux("budget", "show", spent.id).roles["implementer"]["used_turns"] == 1
    repository.rolemux("budget", "extend", spent.id, "--turns", "1", "--human-confirmed")
    assert repository.rolemux("retry", spent.id).status == "implemented"


def test_the_record_names_the_models_that_answered(repository, server):
    server.script("prod-sonnet", Write("a.py", "a = 2\n"), Rerouted("claude-sonnet-5", Reply(DONE)))
    server.script("local", Rerouted("/home/me/models/smol.gguf", Reply(APPROVED)))

    gate = repository.rolemux("code", "review", repository.implemented())

    [verdict] = repository.rolemux("status", gate.id, "--full").verdicts
    assert (verdict["model"], verdict["written_by"]) == ("smol.gguf", "lab/claude-sonnet-5")
    usage = repository.printed("stats")[1]
    assert "lab/claude-sonnet-5" in usage and "prod-sonnet" not in usage


def test_a_session_that_is_full_goes_on_afresh_with_its_files(repository, server):
    question = {"status": "needs_input", "summary": "Half.", "question": "Which?"}
    server.script("prod-sonnet", Write("a.py", "a = 2\n"), Reply(question), FULL, FULL, Reply(DONE))
    task = repository.rolemux("implement", repository.started()).id

    full = repository.rolemux("implement", "answer", task, "--answer", "The blue one")
    done = repository.follow(full)

    assert (full.error["code"], done.status, done.changed_files) == ("TOO_LARGE", "implemented", ["a.py"])
    assert "The blue one" in server.requests[-1].text and len(server.requests[-1].body["messages"]) == 2


def test_a_first_prompt_that_cannot_fit_is_not_retried_for_ever(repository, server):
    server.script("prod-sonnet", FULL)

    full = repository.rolemux("implement", repository.started())

    assert (full.error["code"], full.next_command) == ("TOO_LARGE", None) and "larger context" in full.hint
