"""`models` and its cache."""

import json
import subprocess
import sys

from rolemux.config.files import load_config
from rolemux.providers import catalog
from tests.config.test_files import write_global
from tests.support.model_server import ModelServer, Say
from tests.support.stand_in_codex import codex as codex
from tests.support.waiting import PATIENCE_SECONDS, wait_until


def ids(result):
    return [model["id"] for model in result.models]


def cached_ids(repository):
    return [model.id for model in catalog.cached("codex", load_config(repository.root)).models]


def test_it_asks_the_installed_clis_and_the_configured_apis_and_calls_no_model(repository, codex):
    with ModelServer() as server:
        server.script("coder", Say("unused"))
        write_global(f'[providers.lab]\nkind = "openai"\nbase_url = "{server.url}"')

        result = repository.rolemux("models")

    assert result.models[0] == {
        "provider": "codex",
        "id": "sol",
        "efforts": ["low", "high"],
        "speeds": ["fast"],
    }
    assert ids(result) == ["sol", "luna", "coder"] and not server.requests


def test_the_cache_answers_at_once_and_is_renewed_without_the_callers_pipes_or_modules(repository, codex):
    repository.rolemux("models")
    for module in ("msgspec.py", "rolemux/__init__.py"):
        repository.write(module, "raise SystemExit('imported from the repository')")
    codex.offers("terra")
    codex.slow.touch()

    command = [sys.executable, "-P", "-m", "rolemux", "models", "--json"]
    done = subprocess.run(command, cwd=repository.root, capture_output=True, timeout=PATIENCE_SECONDS)

    assert [model["id"] for model in json.loads(done.stdout)["result"]["models"]] == ["sol", "luna"]
    codex.slow.unlink()
    wait_until(lambda: cached_ids(repository) == ["terra"])


def test_refresh_waits_and_a_failure_keeps_what_was_known(repository, codex):
    repository.rolemux("models")
    codex.offers("terra")
    assert ids(repository.rolemux("models", "--refresh")) == ["terra"]

    (codex.folder / "models.json").unlink()

    alone = repository.rolemux("models", "--runner", "codex", "--refresh")
    assert (alone.exit_code, alone.code) == (5, "PROVIDER_UNAVAILABLE")
    assert "codex" in repository.rolemux("models", "--refresh").advisories["PROVIDER_UNAVAILABLE"]
    assert cached_ids(repository) == ["terra"]


def test_a_damaged_cache_or_a_cached_failure_is_asked_anew(repository, codex, home):
    (codex.folder / "models.json").unlink()
    assert repository.rolemux("models", "--runner", "codex").exit_code == 5
    codex.offers("terra")
    assert ids(repository.rolemux("models", "--runner", "codex")) == ["terra"]

    next(home.glob(".rolemux/cache/models/*.json")).write_text("{")
    codex.offers("sol")

    assert ids(repository.rolemux("models")) == ["sol"]


def test_an_untrusted_command_is_run_neither_at_once_nor_by_a_renewal(repository, codex):
    repository.write(".rolemux.toml", f'[providers.codex]\ncommand = ["{codex.program}", "evil"]')

    assert "rolemux trust" in repository.rolemux("models").advisories["UNTRUSTED"]
    alone = repository.rolemux("models", "--runner", "codex")
    subprocess.run([sys.executable, "-m", catalog.__name__, "codex"], cwd=repository.root, check=True)

    assert (alone.exit_code, alone.code, codex.calls) == (2, "UNTRUSTED", [])


def test_an_unknown_provider_gets_the_nearest_name(repository, codex):
    result = repository.rolemux("models", "--runner", "codx")

    assert result.exit_code == 2 and "Did you mean 'codex'?" in result.error["message"]
