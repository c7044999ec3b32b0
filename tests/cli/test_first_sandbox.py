"""The first run on a machine without a sandbox offers the command that installs one."""

import pytest

from rolemux.commands.terminal import first_run
from rolemux.sandbox.self_test import Unavailable


@pytest.mark.parametrize("agrees", [True, False])
def test_the_command_is_shown_and_runs_only_after_a_yes(project, tmp_path, monkeypatch, capsys, agrees):
    project.configure("[sandbox]")  # The defaults, also on a machine that really has none.
    installed = tmp_path / "installed"
    lacking = Unavailable("bubblewrap is missing", "Install it.", f"touch {installed}")
    monkeypatch.setattr("rolemux.sandbox.choosing.tested_sandbox", lambda afresh=False: lacking)
    asked = []
    monkeypatch.setattr("click.confirm", lambda question: asked.append(question) or agrees)

    first_run.offer_a_sandbox(project.root)

    assert lacking.command in asked[0] and installed.exists() == agrees
    printed = capsys.readouterr().out
    assert "bubblewrap is missing" in printed and ("still no sandbox" in printed) == agrees
