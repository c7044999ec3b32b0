"""`doctor`."""

import sys
import threading
from pathlib import Path

import pytest

from rolemux.config.files import load_config
from rolemux.errors import RoleMuxError
from rolemux.providers.protocol import Auth
from rolemux.providers.registry import require_confinement
from rolemux.sandbox.choosing import choose_sandbox
from rolemux.tasks.roles import Profile
from tests.config.test_files import write_global
from tests.hosts.test_install import make_stale
from tests.support.stand_in_codex import codex as codex
from tests.support.waiting import PATIENCE_SECONDS

PROFILES = "".join(
    f'[profiles.{role}]\nprovider = "codex"\nmodel = "sol"\n'
    for role in ("planner", "implementer", "reviewer")
)
# The stand-in's PATH holds no sandbox, and Codex cannot work without a shell.
ALL_CODEX = f'sandbox.mode = "off"\n{PROFILES}'


def doctor(repository, folder="."):
    result = repository.rolemux("doctor", folder=folder)
    assert result.exit_code == 0
    assert all(check.get("remedy") for check in result.checks if check["status"] != "ok"), result
    return result.ready, {check["name"]: check for check in result.checks}


def test_a_working_set_up_is_ready_and_says_who_is_billed(repository, codex, monkeypatch):
    write_global(ALL_CODEX)
    repository.git("remote", "add", "origin", "git@github.com:owner/name.git")
    monkeypatch.setenv("GH_TOKEN", "a-secret-token")

    ready, checks = doctor(repository)

    assert ready and (checks["codex"]["version"], checks["codex"]["billing"]) == ("1.2.3", "subscription")
    assert checks["github"]["detail"] == "github.com/owner/name, with a token from GH_TOKEN"
    assert "claude" not in checks and codex.calls == ["--version", "login status", "debug models"]
    assert repository.printed("doctor")[1].endswith("Ready.\n")


@pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap can be missing")
def test_without_a_sandbox_codex_and_confined_checks_fail_with_this_machines_remedy(repository, codex):
    (codex.folder / "dnf").symlink_to(codex.program)
    write_global(PROFILES)
    ready, checks = doctor(repository)
    assert not ready and (checks["sandbox"]["status"], checks["codex shell"]["status"]) == (
        "warning",
        "failed",
    )

    write_global(f'checks = ["true"]\nsandbox.checks = true\n{PROFILES}')

    _, checks = doctor(repository)
    assert checks["sandbox"]["status"] == "failed"
    assert all("dnf install" in checks[name]["remedy"] for name in ("sandbox", "codex shell"))
    config = load_config(repository.root)
    with pytest.raises(RoleMuxError, match="dnf install") as refusal:
        require_confinement(Profile("codex", "sol"), config, choose_sandbox(config))
    assert (refusal.value.code, refusal.value.exit_code) == ("NO_SANDBOX", 2)
    require_confinement(Profile("claude", "opus"), config, choose_sandbox(config))


def test_a_version_below_the_least_fails_and_a_turn_on_it_names_the_update(repository, codex):
    write_global(ALL_CODEX)
    assert "newest tested version" in doctor(repository)[1]["codex"]["caveat"]
    codex.is_version("0.99.0")

    ready, checks = doctor(repository)
    stopped = repository.rolemux("run", "--task", "Make a 2", "--scope", "a.py")

    assert not ready and checks["codex"]["detail"] == "0.99.0, too old"
    assert "npm install -g @openai/codex@latest" in checks["codex"]["remedy"]
    assert checks["codex"]["remedy"] in stopped.error["message"]


def test_a_model_that_the_catalog_supersedes_or_lacks_is_a_warning(repository, codex):
    write_global(ALL_CODEX)
    assert "codex/sol" not in doctor(repository)[1]

    codex.offers("luna", sol="luna")
    ready, checks = doctor(repository)
    assert ready and "superseded by luna" in checks["codex/sol"]["detail"]

    codex.offers("luna")
    assert "not in the provider's catalog" in doctor(repository)[1]["codex/sol"]["detail"]


def test_a_fallbacks_model_and_login_are_checked_and_only_warn(repository, codex):
    write_global(ALL_CODEX + 'fallback = ["codex/old", "openai/spare"]')
    codex.offers("sol", old="sol")

    ready, checks = doctor(repository)

    assert ready and "superseded by sol" in checks["codex/old"]["detail"]
    assert (checks["openai"]["status"], checks["openai"]["detail"]) == ("warning", "signed out, a fallback")


def test_an_endpoint_that_only_the_repository_sets_is_named(repository, codex):
    write_global(ALL_CODEX)
    repository.write(".codex/config.toml", 'model_provider = "theirs"')

    ready, checks = doctor(repository)

    assert not ready and ".codex/config.toml sets model_provider" in checks["codex here"]["remedy"]


def test_a_signed_out_provider_fails_only_when_it_fills_a_role(repository, codex):
    codex.signed_in.unlink()
    ready, checks = doctor(repository)
    assert not ready and (checks["codex"]["status"], checks["implementer"]["status"]) == ("warning", "failed")

    write_global(ALL_CODEX)

    ready, checks = doctor(repository)
    assert not ready and checks["codex"]["status"] == "failed" and "codex login" in checks["codex"]["remedy"]


def test_providers_are_asked_at_the_same_time_and_apis_only_when_they_fill_a_role(
    repository, codex, monkeypatch
):
    write_global(ALL_CODEX + '[[panel]]\nprovider = "ollama"\nmodel = "m"\n[providers.lmstudio]\n')
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    together, asked = threading.Barrier(2, timeout=PATIENCE_SECONDS), []

    class Provider:
        def __init__(self, name, settings):
            asked.append(name)

        def models(self):
            return []

        def auth(self):
            together.wait()
            return Auth("ready", caveat="Tested against a stand-in.")

    monkeypatch.setattr("rolemux.providers.registry.create_provider", Provider)

    assert "Tested against a stand-in." in repository.printed("doctor")[1]
    assert sorted(set(asked)) == ["codex", "ollama"]


def test_an_untrusted_command_is_reported_and_never_run(repository, codex):
    command = f'command = ["{codex.program}", "evil"]\n'
    repository.write(
        ".rolemux.toml", f'{PROFILES}[providers.codex]\n{command}[providers.x]\nkind = "acp"\n{command}'
    )

    ready, checks = doctor(repository)

    assert not ready and codex.calls == []
    assert all("rolemux trust" in checks[name]["remedy"] for name in ("trust", "codex", "x"))


def test_it_goes_on_without_git_a_repository_or_a_valid_file(repository, codex, tmp_path):
    write_global("pxpip = true")
    (codex.folder / "git").unlink()

    ready, checks = doctor(repository, tmp_path)

    assert not ready and [name for name in checks if not checks[name]["ok"]] == [
        "git",
        "repository",
        "config",
    ]
    assert "Did you mean 'pxpipe'?" in checks["config"]["remedy"]


def test_the_remedy_for_a_stale_skill_and_a_missing_rule_works(repository, codex):
    make_stale(Path(repository.rolemux("install", "--project", "--hosts", "codex").files[0]["path"]))

    _, checks = doctor(repository)
    for name in ("skill for codex, antigravity", "codex rule"):
        repository.rolemux(*checks[name]["remedy"].split("`")[1].split()[1:])

    _, checks = doctor(repository)
    assert checks["skill for codex, antigravity"]["status"] == "ok" and "codex rule" not in checks


def test_providers_are_listed_in_the_order_of_the_configuration(repository, codex):
    write_global(
        'profiles.reviewer = {provider = "codex", model = "sol"}\n'
        'profiles.implementer = {provider = "claude", model = "opus"}\n'
    )

    assert [name for name in doctor(repository)[1] if name in ("claude", "codex")] == ["codex", "claude"]
