import os

import pygit2
import pytest

pytest.register_assert_rewrite("tests.support", "tests.providers.conformance", "tests.providers.harness")

from tests.support.project import Project  # noqa: E402
from tests.support.scripted import ScriptedProvider  # noqa: E402

_INHERITED = ("PATH", "CI", "TERM", "PYTEST_", "HYPOTHESIS_")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has an empty HOME, a git identity, and none of the machine's variables or logins."""
    folder = tmp_path_factory.mktemp("home")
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
    return folder


@pytest.fixture
def provider(monkeypatch):
    scripted = ScriptedProvider()
    monkeypatch.setattr("rolemux.providers.registry.create_provider", lambda name, settings: scripted)
    return scripted


@pytest.fixture
def repository(home, git_repo):
    """A checkout with one commit, and no configuration."""
    checkout = Project(git_repo.workspace)
    checkout.commit({"a.py": "a = 1\n", "notes.txt": "notes\n", "src/b.py": "b = 1\n"})
    return checkout


@pytest.fixture
def project(repository, provider):
    """The same, with every role filled by the scripted provider."""
    configured = Project(repository.root, provider)
    configured.configure()
    return configured
