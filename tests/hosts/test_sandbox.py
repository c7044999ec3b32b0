"""Which failures are put down to a sandbox. tests/e2e/test_hosts.py meets Codex's real one."""

import errno
import os

import pytest

from rolemux.commands.terminal.host_sandbox import ALLOW_CODEX, explaining_sandbox
from rolemux.errors import RoleMuxError
from rolemux.hosts.mcp_tools import tool_result
from rolemux.outcome import failure_of

REFUSED = OSError(errno.EROFS, os.strerror(errno.EROFS))


@pytest.fixture
def read_only(repository, monkeypatch):
    def refuse(dir):
        raise REFUSED

    monkeypatch.chdir(repository.root)
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)


def test_codexs_variables_alone_prove_nothing(repository, monkeypatch):
    monkeypatch.chdir(repository.root)
    monkeypatch.setenv("CODEX_SANDBOX_NETWORK_DISABLED", "1")

    assert explaining_sandbox(failure_of(REFUSED)).error.code == "IO_ERROR"


def test_a_refused_write_names_the_folders_and_the_way_out(read_only, repository, home):
    error = explaining_sandbox(failure_of(REFUSED)).error

    assert (error.code, error.retryable) == ("SANDBOXED", False)
    assert f"{repository.root / '.git'} and {home}" in error.message and ALLOW_CODEX in error.message


def test_a_providers_failure_keeps_its_code_and_its_words(read_only):
    error = explaining_sandbox(failure_of(RoleMuxError("PROVIDER_UNAVAILABLE", "No answer."))).error

    assert error.code == "PROVIDER_UNAVAILABLE"
    assert error.message.startswith("No answer.") and ALLOW_CODEX in error.message


def test_an_mcp_host_hears_the_same(read_only):
    assert tool_result("run", failure_of(REFUSED)).structured_content["error"]["code"] == "SANDBOXED"
