"""The tool caller's file and shell tools."""

import threading

import pytest

from rolemux.chat import tools
from rolemux.chat.setup import load_setup
from tests.support.model_server import Call


def told(desk, tool, **arguments):
    desk.will("handyman", Call(tool, arguments), "Done.")
    desk.send("@tool_caller Go.", "manual")
    return desk.server.requests[-1].body["messages"][-1]["content"]


def test_the_shell_is_offered_only_when_it_is_on(desk, monkeypatch):
    assert "There is no tool" in told(desk, "run_shell", command="touch ran")
    assert desk.server.requests[0].tools == {"read_file", "write_file", "list_directory", "web_fetch"}

    desk.configure("tools: {shell: true}")
    assert told(desk, "run_shell", command="ls; pwd") == f"Exit code 0\n{desk.folder}\n"
    monkeypatch.setattr(tools, "SHELL_SECONDS", 0.1)
    assert told(desk, "run_shell", command="sleep 600").startswith("Timed out")


def test_a_long_file_says_that_it_was_cut(desk):
    (desk.folder / "big").write_text("é" * 60_000)

    kept, note = told(desk, "read_file", path="big").split("\n")

    assert len(kept.encode()) == 100_000 and note.startswith("[cut")


@pytest.mark.parametrize(
    "path", ["../out", "up/out", ".git/config", "sub/.git/x", "mrx.config.yaml", "~/out"]
)
def test_writes_stay_in_the_folder_and_out_of_git_and_the_configuration(desk, path):
    desk.configure(file=desk.folder / "mrx.config.yaml")
    (desk.folder / "up").symlink_to("..")

    assert "Refused" in told(desk, "write_file", path=path, content="marker")
    assert not any(
        file.is_file() and b"marker" in file.read_bytes() for file in desk.folder.parent.rglob("*")
    )


def test_started_inside_gits_folder_nothing_is_written(desk):
    desk.folder /= ".git"
    desk.folder.mkdir()

    assert "Refused" in told(desk, "write_file", path="config", content="")


def test_in_the_home_folder_dotfiles_are_out_of_reach(desk, home):
    assert tools.agent_write_scope(load_setup(desk.folder)).covers("a.txt")
    desk.folder = home
    (home / "innocent").symlink_to(".gitconfig")

    for path in (".gitconfig", "innocent", "~/.mrx/mrx.config.yaml"):
        assert "Refused" in told(desk, "read_file", path=path)
    assert "Refused" in told(desk, "write_file", path=".bashrc", content="")
    assert "Wrote" in told(desk, "write_file", path="project/.gitignore", content="")
    assert told(desk, "list_directory") == "innocent\nproject/"
    assert tools.agent_write_scope(load_setup(home)) is None


def test_web_fetch_reaches_loopback_only_when_configured(desk):
    url = f"{desk.server.url}/v1/models"
    assert "Refused" in told(desk, "web_fetch", url=url)

    desk.configure("tools: {web_fetch_private: true}")
    assert "handyman" in told(desk, "web_fetch", url=url)


def test_an_agent_cli_gets_no_tools_from_web_fetch_alone(desk):
    desk.configure("tools: {file_system: false, web_fetch: true}", provider="claude")

    assert tools.chat_tools(load_setup(desk.folder), desk.folder, threading.Event()) == ()
