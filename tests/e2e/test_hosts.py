"""The real Claude Code, Codex and Copilot as hosts, with the scripted model playing the host's part."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rolemux.commands.terminal.host_sandbox import ALLOW_CODEX
from tests.config.test_files import write_global
from tests.sandbox.world import working_sandbox
from tests.support.machine import require_programs
from tests.support.model_server import Call, ModelServer, Reply, Say, Shell, Write
from tests.support.vendors import vendor_env
from tests.support.waiting import PATIENCE_SECONDS

HOST, BUILDER, REVIEWER = "claude-sonnet-5-6", "claude-opus-5-6", "gpt-6.2-sol"
DONE = {"status": "done", "question": None, "summary": "It is 2.", "disputed": []}
APPROVED = {"verdict": "approved", "summary": "Good.", "resolved": [], "findings": []}
CODEX = ("codex", "exec", "-m", "gpt-5.5", "-s", "workspace-write", "-c", "features.plugins=false", "Go")
PROFILES = f"""
pxpipe = false
profiles.implementer = {{provider = "claude", model = "{BUILDER}"}}
profiles.reviewer = {{provider = "codex", model = "{REVIEWER}"}}
"""


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def host(repository, server, home):
    def run(program, *arguments):
        env = vendor_env(server, home, "claude", "codex", program)
        env["PATH"] += os.pathsep + str(Path(sys.executable).parent)
        ended = subprocess.run(
            [program, *arguments],
            cwd=repository.root,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE_SECONDS,
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    return run


@pytest.mark.parametrize("where", ["--global", "--project"])
def test_each_host_lists_the_skill(repository, server, host, where):
    # Copilot also reads the other hosts' folders, and must find its own copy, and then only one.
    for hosts in ("copilot", "all"):
        repository.rolemux("install", where, "--hosts", hosts)
        listed = json.loads(host("copilot", "skill", "list", "--json"))
        assert [skill["enabled"] for skill in listed if skill["name"] == "rolemux"] == [True]

    server.script(HOST, Say("Hello"))
    server.script("gpt-5.5", Say("Hello"))
    host("claude", "-p", "--model", HOST, "Hello")
    host(*CODEX)

    assert "- rolemux: Hand a code change to RoleMux" in server.asked(HOST)[0].text
    assert "- rolemux: " in server.asked("gpt-5.5")[0].text


@pytest.mark.confined
def test_a_host_in_claude_code_takes_a_quick_task_to_its_gate(repository, server, host):
    write_global(PROFILES)
    repository.rolemux("install", "--global", "--hosts", "claude")
    before = repository.users_state()
    server.script(
        HOST,
        Call("Skill", {"skill": "rolemux"}),
        Shell("rolemux run --task 'Make a 2' --scope 'a.py' --check 'grep 2 a.py' --id two --detach --json"),
        Shell("rolemux wait two --timeout 90 --json"),
        Say("Approve, request changes, or discuss?"),
    )
    server.script(BUILDER, Write(Path("a.py"), "a = 2\n"), Reply(DONE))
    server.script(REVIEWER, Reply(APPROVED))

    host("claude", "-p", "Have RoleMux make a 2", "--model", HOST, "--allowedTools", "Skill,Bash(rolemux *)")

    heard = server.asked(HOST)[-1].text
    gate = repository.rolemux("status", "two")
    assert (gate.status, gate.changed_files, gate.next_command) == ("approval_required", ["a.py"], None)
    assert "Never decide for the person" in heard
    assert all(value in heard for value in (gate.approval_id, gate.artifact_path))
    assert "Never decide for the person" not in server.asked(BUILDER)[0].text
    assert repository.users_state() == before
    assert repository.decide(gate).phase == "completed"


@pytest.mark.confined
def test_codexs_sandbox_explains_itself_and_the_named_remedy_lifts_it(repository, server, host):
    write_global(PROFILES)
    start = Shell("rolemux quick start --task 'Make a 2' --scope a.py --id two --json")
    server.script("gpt-5.5", start, Say("Refused"), start, Say("Started"))

    host(*CODEX)
    refusal = server.asked("gpt-5.5")[-1].body["input"][-1]["output"]
    if "bwrap:" in refusal:
        pytest.skip("this machine has no user namespaces, which Codex's sandbox needs")
    assert '"code":"SANDBOXED"' in refusal and ALLOW_CODEX in refusal
    assert repository.stored_state() == ""

    repository.rolemux(*ALLOW_CODEX.split()[1:])
    host(*CODEX)

    assert repository.rolemux("status", "two").status == "ready"

    # A pipe keeps a command in the sandbox. Now that the lock files exist, it is libgit2 that is refused.
    server.script("gpt-5.5", Shell("rolemux implement two --json | cat; rolemux list --json"), Say("Refused"))
    host(*CODEX)
    heard = server.asked("gpt-5.5")[-1].body["input"][-1]["output"]
    assert '"code":"SANDBOXED"' in heard and '{"ok":true,"command":"list"' in heard


def test_claude_codes_sandbox_refuses_to_detach_and_the_named_remedy_lifts_it(repository, server, host):
    working_sandbox()
    if sys.platform == "linux":
        require_programs("socat")
    write_global(PROFILES)
    start = Shell("rolemux run --task 'Make a 2' --scope a.py --id two --detach --json")
    server.script(HOST, start, Say("Refused"), start, Say("Started"))
    server.script(BUILDER, Write(Path("a.py"), "a = 2\n"), Reply(DONE))
    server.script(REVIEWER, Reply(APPROVED))

    def ask_the_host(**sandbox):
        settings = json.dumps({"sandbox": {"enabled": True, "failIfUnavailable": True, **sandbox}})
        host("claude", "-p", "Go", "--model", HOST, "--allowedTools", "Bash", "--settings", settings)
        return server.asked(HOST)[-1].text

    refusal = ask_the_host()
    assert "SANDBOXED" in refusal and "sandbox.excludedCommands" in refusal
    assert repository.stored_state() == ""

    ask_the_host(excludedCommands=["rolemux *"])
    assert repository.rolemux("wait", "two").status == "approval_required"


def test_a_headless_host_cannot_decide_and_hears_how_the_person_can(project, server, host):
    gate = project.at_gate()
    claim = {"id": gate.id, "gate": gate.approval_id, "decision": "approve", "human_confirmed": True}
    servers = json.dumps(
        {"mcpServers": {"rolemux": {"command": "rolemux", "args": ["mcp"], "alwaysLoad": True}}}
    )
    server.script(HOST, Call("mcp__rolemux__decide", claim), Say("Over to you"))

    host("claude", "-p", "Go", "--model", HOST, "--allowedTools", "mcp__rolemux", "--mcp-config", servers)

    assert f"`rolemux approve {gate.id}`" in server.asked(HOST)[-1].text
    assert project.rolemux("status", gate.id).status == "approval_required"
