"""`install`, and the skill that it installs."""

import re
import shlex
from pathlib import Path

import click
import pytest

from rolemux.cli import root
from rolemux.hosts import skill
from rolemux.tasks.standing import EXIT_CODES

EVERYWHERE = ("install", "--global", "--hosts", "all")


def actions(result):
    return [file["action"] for file in result.files]


def make_stale(file):
    """As an earlier version would have written it."""
    body = "An earlier skill\n"
    file.write_text(f"{body}<!-- Written by rolemux install: {skill._digest(body)} -->\n")


def test_it_is_repeatable_and_remove_takes_it_back(repository, home):
    first = repository.rolemux(*EVERYWHERE, "--allow-codex")

    folders = [".claude", ".agents", ".copilot", ".gemini/config"]
    expected = [*(f"{each}/skills/rolemux/SKILL.md" for each in folders), ".codex/rules/rolemux.rules"]
    assert [str(Path(file["path"]).relative_to(home)) for file in first.files] == expected
    assert actions(repository.rolemux(*EVERYWHERE)) == ["unchanged"] * 4
    assert actions(repository.rolemux(*EVERYWHERE, "--remove")) == ["removed"] * 5
    assert not list(home.rglob("rolemux*"))
    assert actions(repository.rolemux(*EVERYWHERE, "--remove")) == ["absent"] * 5


def test_a_projects_copy_goes_to_its_root_and_leaves_other_files_alone(repository):
    repository.commit({".github/workflows/ci.yml": "on: push\n"})
    command = ("install", "--project", "--hosts", "Claude, copilot,codex,antigravity")

    assert actions(repository.rolemux(*command, folder="src")) == ["installed"] * 3
    assert repository.git("status", "--short").split()[1::2] == [".agents/", ".claude/", ".github/skills/"]
    repository.rolemux(*command, "--remove")

    assert repository.git("status", "--short") == "" and not (repository.root / ".claude").exists()


def test_a_hosts_own_home_variable_is_followed(repository, tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "COPILOT_HOME", "CODEX_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))

    repository.rolemux(*EVERYWHERE, "--allow-codex")

    assert len(list(tmp_path.glob("*/skills/rolemux/SKILL.md"))) == 2
    assert (tmp_path / "CODEX_HOME/rules/rolemux.rules").exists()


def test_an_old_copy_is_updated_and_other_line_ends_are_no_edit(repository):
    old, windows, *_ = (Path(file["path"]) for file in repository.rolemux(*EVERYWHERE).files)
    make_stale(old)
    windows.write_bytes(windows.read_bytes().replace(b"\n", b"\r\n"))

    assert actions(repository.rolemux(*EVERYWHERE))[:2] == ["updated", "unchanged"]
    assert old.read_text() == windows.read_text()


@pytest.mark.parametrize(
    "edit", [lambda text: text + "Mine\n", lambda text: text.replace("Stop", "Go"), str.upper]
)
def test_an_edited_file_stops_everything_until_forced(repository, home, edit):
    file = Path(repository.rolemux("install", "--global", "--hosts", "copilot").files[0]["path"])
    file.write_text(mine := edit(file.read_text()))

    for flags in ((), ("--remove",)):
        refused = repository.rolemux(*EVERYWHERE, *flags)
        assert (refused.exit_code, refused.code) == (2, "FILE_EDITED") and "--force" in refused.error[
            "message"
        ]
    assert file.read_text() == mine and not (home / ".claude").exists()
    assert "replaced" in actions(repository.rolemux(*EVERYWHERE, "--force"))


def test_hosts_whose_skills_are_linked_share_one_file(repository, home):
    (home / ".claude").mkdir()
    (home / ".claude/skills").symlink_to("../.agents/skills")
    for_claude = ("install", "--global", "--hosts", "claude")

    assert repository.rolemux(*for_claude).files[0]["hosts"] == ["claude", "codex"]
    assert (home / ".agents/skills/rolemux/SKILL.md").is_file()
    assert repository.rolemux(*for_claude, "--remove").files[0]["hosts"] == ["claude", "codex"]
    assert (home / ".claude/skills").is_symlink() and not list((home / ".agents/skills").iterdir())


@pytest.mark.parametrize(
    "block",
    [
        Path.touch,
        lambda path: path.symlink_to(path.name),
        lambda path: (path / "skills/rolemux/SKILL.md").mkdir(parents=True),
    ],
)
def test_something_in_one_files_way_stops_them_all(repository, block):
    block(repository.root / ".github")

    refused = repository.rolemux("install", "--project", "--hosts", "all", "--force")

    assert refused.exit_code == 2 and ".github" in refused.json["error"]["message"]
    assert not (repository.root / ".claude").exists()


def test_a_projects_link_cannot_choose_where_it_writes(repository, tmp_path):
    (repository.root / ".claude").symlink_to(tmp_path)

    assert repository.rolemux("install", "--project", "--hosts", "all", "--force").exit_code == 2
    assert not list(tmp_path.rglob("SKILL.md"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--hosts all", "--global or --project"),
        ("--global", "--hosts all"),
        ("--global --hosts claud", "Did you mean 'claude'?"),
        ("--global --hosts claude --allow-codex", "needs codex"),
    ],
)
def test_bad_flags_say_what_is_missing(repository, flags, said):
    result = repository.rolemux("install", *flags.split())

    assert result.exit_code == 2 and said in result.error["message"]


def test_a_worker_may_not_install(repository, monkeypatch):
    monkeypatch.setenv("ROLEMUX_WORKER", "1")

    assert repository.rolemux(*EVERYWHERE, "--allow-codex").code == "WORKER"


def test_the_skill_is_small_and_each_of_its_commands_parses():
    text = skill.skill_files(None)[0].text
    commands = re.findall(r"(?:`|^ +)rolemux ([^`\n]+)", text, re.MULTILINE)

    assert len(text.encode()) <= 5000 and len(commands) > 10
    for line in commands:
        command, words = root, shlex.split(line)
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        command.make_context(line, words)


def test_the_skill_names_every_status_at_which_resuming_would_go_round_in_circles():
    text = skill.skill_files(None)[0].text

    assert [word for word in (*EXIT_CODES, "abandoned", "elsewhere") if f"`{word}`" not in text] == []
