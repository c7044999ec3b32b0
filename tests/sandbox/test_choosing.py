"""The self-test, the modes, and which of a repository's settings need trust."""

import os
import sys

import pytest

from rolemux.config.files import load_config
from rolemux.errors import RoleMuxError
from rolemux.sandbox.choosing import choose_sandbox
from tests.sandbox.world import plant, working_sandbox

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it stands in for bubblewrap")


@pytest.fixture
def choose(repository, home):
    def choose(user="", project=""):
        plant(home, {".rolemux/config.toml": f"[sandbox]\n{user}"})
        plant(repository.root, {".rolemux.toml": f"[sandbox]\n{project}"})
        return choose_sandbox(load_config(repository.root))

    return choose


@pytest.fixture
def bwrap_is(tmp_path, monkeypatch):
    def install(script):
        plant(tmp_path, {"bin/bwrap": f"#!/bin/sh\n{script}\n"})
        (tmp_path / "bin/bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    return install


@linux_only
@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("echo 'bwrap: No permissions to create new namespace'; exit 1", "No permissions"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "did not hold writes"),
    ],
)
def test_a_sandbox_that_fails_or_does_not_confine_is_not_relied_on(choose, bwrap_is, script, problem):
    bwrap_is(script)

    choice = choose()

    [advisory] = choice.advisories
    assert choice.sandbox is None and advisory.code == "NO_SANDBOX" and problem in advisory.message
    with pytest.raises(RoleMuxError, match=problem) as refusal:
        choose('mode = "required"')
    assert (refusal.value.code, refusal.value.exit_code) == ("NO_SANDBOX", 2)
    for mode in ("auto", "no_shell"):
        choice = choose(f'mode = "{mode}"\nchecks = true')
        assert choice.confines_checks and choice.for_commands is None
        with pytest.raises(RoleMuxError, match=f"A check may run only in a sandbox.*{problem}"):
            choice.require_sandbox("A check")


@linux_only
def test_a_sandbox_that_leaves_the_network_open_is_not_relied_on(choose, bwrap_is):
    bwrap_is(f'shift; exec {working_sandbox().program} --unshare-all --share-net "$@"')

    assert "reach a server" in choose().advisories[0].message


def test_no_shell_takes_the_roles_shell_and_still_confines_checks(choose):
    working_sandbox()

    choice = choose('mode = "no_shell"\nchecks = true\nports = [5432]\nreadable = ["~/data"]')

    assert choice.sandbox is None and choice.confines_checks and not choice.advisories
    assert (choice.for_commands.ports, choice.for_commands.readable) == ((5432,), ("~/data",))


def test_off_needs_no_sandbox_and_confines_nothing(choose):
    off = choose('mode = "off"\nchecks = true')

    assert off.sandbox.kind == "off" and not (off.confining or off.confines_checks or off.advisories)
    off.require_sandbox("A check")


@pytest.mark.parametrize(
    ("user", "project"),
    [
        ("", 'mode = "off"'),
        ("", "network = true"),
        ("", 'writable = ["~"]'),
        ("", 'readable = ["~"]'),
        ("", 'variables = ["AWS_SECRET_ACCESS_KEY"]'),
        ("ports = [5432]", "ports = [5432, 22]"),
        ('hosts = ["a.example.com"]', 'hosts = ["*.example.com"]'),
        ('mode = "listed"', 'mode = "auto"'),
        ('mode = "required"', 'mode = "auto"'),
        ("checks = true", "checks = false"),
    ],
)
def test_a_repository_cannot_loosen_the_sandbox_without_trust(choose, user, project):
    with pytest.raises(RoleMuxError, match="rolemux trust"):
        choose(user, project)


def test_a_repository_can_tighten_it_and_adds_to_what_is_hidden(choose):
    working_sandbox()
    tighter = 'mode = "required"\nchecks = true\nnetwork = false\nhidden = ["b"]'

    sandbox = choose('network = true\nhidden = ["a"]', tighter).sandbox

    assert (sandbox.network, sandbox.hidden) == (False, ("a", "b"))


def test_what_the_person_has_opened_already_needs_no_trust(choose, repository):
    choose('mode = "off"\nports = [5432, 6379]\nnetwork = true', "ports = [6379]\nnetwork = true\nhosts = []")

    config = load_config(repository.root)

    assert config.untrusted == set() and config.values.sandbox.ports == (6379,)


def test_the_mode_that_was_called_listed_reads_as_no_shell(choose, repository):
    choose(project='mode = "listed"')

    assert load_config(repository.root).values.sandbox.mode == "no_shell"


@pytest.mark.parametrize(
    "line",
    [
        "ports = [0]",
        "ports = [70000]",
        'ports = ["80"]',
        'hosts = ["https://a.example/"]',
        'variables = ["A=b"]',
    ],
)
def test_a_bad_value_is_named(choose, line):
    with pytest.raises(RoleMuxError, match=f"sandbox.{line.split()[0]}") as refusal:
        choose(line)

    assert refusal.value.code == "BAD_CONFIG"
