import os

import pytest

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
    return folder
