import ctypes
import fcntl
import gc
import os
import re
import shutil
import signal
import socket
import struct
import sys

import certifi
import pygit2
import pytest
from pytest_git import GitRepo

pytest.register_assert_rewrite("tests.support", "tests.providers.conformance", "tests.providers.harness")

from tests.support.machine import WITHOUT_A_SANDBOX, missing_sandbox, require_programs  # noqa: E402
from tests.support.project import Project  # noqa: E402
from tests.support.scripted import ScriptedProvider  # noqa: E402
from tests.support.unconfined import run_unconfined  # noqa: E402

_INHERITED = ("PATH", "CI", "TERM", "PYTEST_", "HYPOTHESIS_")

# As the `rolemux` command does. The default has the collector walk every imported SDK again and again.
gc.set_threshold(200_000)
# A script's background job ignores Ctrl+C, and every command that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    """A network for each worker, or its sandboxes would have to hide the others' short-lived sockets."""
    new_network, set_flags, up = 0x40000000, 0x8914, 1
    is_worker = hasattr(config, "workerinput")
    if is_worker and sys.platform == "linux" and ctypes.CDLL(None).unshare(new_network) == 0:
        with socket.socket() as handle:
            fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def pytest_sessionstart():
    if (missing := missing_sandbox()) and os.environ.get("CI"):
        pytest.exit(f"CI needs a sandbox, but {missing.problem}. {missing.remedy}", returncode=1)


def pytest_runtest_setup(item):
    if missing_sandbox() and item.get_closest_marker("confined"):
        pytest.skip("It needs a sandbox.")
    for marker in item.iter_markers("needs"):
        require_programs(*marker.args)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test with settings of its own meets RoleMux's refusal, which on such a machine is right."""
    report = yield
    if report.failed and missing_sandbox() and re.search("NO_SANDBOX|is no sandbox", report.longreprtext):
        report.outcome, report.longrepr = "skipped", (str(item.path), 1, "It needs a sandbox.")
    return report


def pytest_terminal_summary(terminalreporter):
    if missing := missing_sandbox():
        terminalreporter.write_line(WITHOUT_A_SANDBOX.format(problem=missing.problem, remedy=missing.remedy))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, _one_root_certificate):
    """Every test has an empty HOME, a git identity, and none of the machine's variables or logins."""
    folder = tmp_path_factory.mktemp("home")
    _move_in(folder, monkeypatch)
    monkeypatch.setenv("SSL_CERT_FILE", str(_one_root_certificate))
    return folder


def _move_in(folder, monkeypatch):
    for name in list(os.environ):
        if not name.startswith(_INHERITED):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("ROLEMUX_DEBUG", "1")
    (folder / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n"
        "[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n"
    )
    # libgit2 looks at HOME only once, on being imported.
    for level in (
        pygit2.enums.ConfigLevel.GLOBAL,
        pygit2.enums.ConfigLevel.XDG,
        pygit2.enums.ConfigLevel.SYSTEM,
    ):
        pygit2.settings.search_path[level] = str(folder)


@pytest.fixture(scope="session")
def _one_root_certificate(tmp_path_factory):
    """No test uses TLS, yet each HTTP client would parse every root. Copilot refuses to start with none."""
    file = tmp_path_factory.mktemp("tls") / "root.pem"
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
    file.write_text(first + end)
    return file


@pytest.fixture
def provider(monkeypatch, request):
    """Fills every role. Unless the test is marked `confined`, the project's commands skip the sandbox."""
    if not request.node.get_closest_marker("confined"):
        monkeypatch.setattr("rolemux.engine.confinement.run_confined", run_unconfined)
        monkeypatch.setattr("rolemux.engine.testbeds.run_confined", run_unconfined)
    scripted = ScriptedProvider()
    monkeypatch.setattr("rolemux.providers.registry.create_provider", lambda name, settings: scripted)
    return scripted


@pytest.fixture(scope="session")
def _first_commit(tmp_path_factory):
    """The folder that each test's checkout is copied from."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        _move_in(tmp_path_factory.mktemp("home"), monkeypatch)
        original = GitRepo()
        Project(original.workspace).commit({"a.py": "a = 1\n", "notes.txt": "notes\n", "src/b.py": "b = 1\n"})
    for sample in original.workspace.glob(".git/hooks/*.sample"):
        sample.unlink()
    with original:
        yield original.workspace


@pytest.fixture
def repository(home, _first_commit, tmp_path_factory):
    """A checkout with one commit, and no configuration."""
    checkout = Project(tmp_path_factory.mktemp("checkout"))
    shutil.copytree(_first_commit, checkout.root, dirs_exist_ok=True)
    checkout.git("update-index", "--refresh")  # The index knows each file by its inode.
    return checkout


@pytest.fixture
def project(repository, provider):
    """The same, with every role filled by the scripted provider."""
    configured = Project(repository.root, provider)
    configured.configure()
    return configured
