"""Only `github_status` and `find_target` run here, and neither uses the network."""

import os

import pytest

from rolemux.config.schema import Config, ConfigFile, GitHubSettings
from rolemux.github.access import find_target, github_status
from rolemux.gitstore.repository import Repository

# Like gh, it answers with the enterprise variable for any host, and otherwise knows its logins.
GH = """#!/bin/sh
[ -n "$GH_ENTERPRISE_TOKEN" ] && exec echo "$GH_ENTERPRISE_TOKEN"
[ "$*" = "auth token --hostname git.corp.example" ] && echo stored-login
"""


@pytest.fixture
def at(repository, tmp_path, monkeypatch):
    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def checkout(url, **settings):
        repository.git("config", "remote.origin.url", url)
        return Repository(repository.root), Config(ConfigFile(github=GitHubSettings(**settings)))

    return checkout


def test_every_spelling_of_a_remote_leads_to_its_api(at):
    apis = {
        "https://github.com/acme/my.widgets": "https://api.github.com",
        "https://me:secret@www.GitHub.com/acme/my.widgets.git/": "https://api.github.com",
        "git@github.com:acme/my.widgets.git": "https://api.github.com",
        "ssh://git@ssh.github.com:443/acme/my.widgets.git": "https://api.github.com",
        "git+ssh://git@github.com/acme/my.widgets": "https://api.github.com",
        "acme@acme.ghe.com:acme/my.widgets.git": "https://api.acme.ghe.com",
        "ssh://git@git.corp.example:2222/acme/my.widgets": "https://git.corp.example/api/v3",
    }
    for url, api in apis.items():
        target = find_target(*at(url))
        assert (target.api_url, target.repository) == (api, "acme/my.widgets"), url


def test_a_host_that_only_a_remote_names_gets_no_token(at, monkeypatch):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "dummy-enterprise")
    for url in ("https://git.other.example/acme/widgets", "https://github.com@other.example/acme/widgets"):
        status = github_status(*at(url))
        assert (status.host, status.token_source) == ("", "") and "gh auth login" in status.remedy
    assert find_target(*at("work-alias:acme/widgets", repository="acme/widgets")).host == "github.com"

    monkeypatch.setenv("GH_HOST", "git.other.example")
    status = github_status(*at("https://git.other.example/acme/widgets"))
    assert status == ("git.other.example", "acme/widgets", "GH_ENTERPRISE_TOKEN", "")


def test_each_host_takes_its_own_token_first(at, monkeypatch):
    def source(host):
        return github_status(*at(f"https://{host}/acme/widgets")).token_source

    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "dummy-enterprise")
    assert (source("github.com"), source("git.corp.example")) == ("", "GH_ENTERPRISE_TOKEN")
    monkeypatch.delenv("GH_ENTERPRISE_TOKEN")
    monkeypatch.setenv("GITHUB_TOKEN", "dummy-actions\n")
    assert (source("github.com"), source("git.corp.example")) == ("GITHUB_TOKEN", "gh")
    monkeypatch.setenv("GH_TOKEN", "dummy-cloud")
    assert source("github.com") == "GH_TOKEN"


def test_the_status_gives_the_remedy_and_no_credential(at, monkeypatch):
    url = "https://me:secret@github.com/acme/widgets"
    assert "Set GH_TOKEN" in github_status(*at(url)).remedy
    assert "no remote upstream" in github_status(*at(url, remote="upstream")).remedy
    assert "github.repository" in github_status(*at("../widgets.git")).remedy
    monkeypatch.setenv("GH_TOKEN", "secret\nsecret")
    status = github_status(*at(url))
    assert "GH_TOKEN" in status.remedy and "secret" not in str(status)


def test_a_fork_is_known_behind_an_ssh_alias(at):
    target = find_target(*at("work-alias:me/widgets.git", repository="acme/widgets"))

    assert (target.host, target.remotes_repository) == ("github.com", "me/widgets")
