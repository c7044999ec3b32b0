"""What the sandbox's settings mean for a whole task."""

import json
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from rolemux.commands.driving import take_step
from rolemux.providers.protocol import Auth
from tests.sandbox.world import KEY, plant, working_sandbox
from tests.support.scripted import approve, done, write

pytestmark = pytest.mark.confined


@pytest.fixture
def no_sandbox(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("it stands in for bubblewrap")
    plant(tmp_path, {"bwrap": "#!/bin/sh\necho 'bwrap: not allowed'; exit 1\n"})
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")


def row_of(project):
    project.provider.auth = lambda: Auth("ready")
    return next(check for check in project.rolemux("doctor").checks if check["name"] == "sandbox")


def test_checks_that_are_let_out_run_with_the_users_rights_and_the_gate_says_so(project, home):
    project.configure("[sandbox]\nchecks = false")

    gate = project.at_gate("Change a", "--check", "touch ~/ran")

    assert (home / "ran").exists()
    assert "outside the sandbox, with your rights" in Path(gate.artifact_path).read_text()


def test_deny_rules_that_cannot_be_read_are_named_by_doctor_and_by_the_task(project):
    project.commit({".claude/settings.json": '{"permissions": {"deny": ["Read(.env)"]\n'})
    project.provider.auth = lambda: Auth("ready")

    [row] = [check for check in project.rolemux("doctor").checks if check["name"] == "deny rules"]
    refused = project.rolemux("run", "Change a", "--scope", "a.py")

    assert row["status"] == "failed" and ".claude/settings.json" in json.dumps(row)
    assert refused.code == "BAD_CONFIG" and ".claude/settings.json" in refused.error["message"]
    assert project.stored_state() == ""


def test_confined_checks_can_neither_approve_their_task_nor_reach_a_key(project, home):
    working_sandbox()
    plant(home, {".ssh/id_ed25519": KEY})
    waiting = project.at_gate("Another", scope="notes.txt", files={"notes.txt": "new\n"})
    approving = (
        f"approval respond {waiting.id} --gate {waiting.approval_id} --decision approve --human-confirmed"
    )
    attempts = f"touch ~/ran; env -u ROLEMUX_WORKER {shlex.quote(sys.executable)} -m rolemux {approving}"
    generator = f"{{ cat ~/.ssh/id_ed25519; {attempts}; echo generated; }} > src/made.txt 2>&1"

    gate = project.at_gate("Change a", "--generate", generator, "--check", "! touch .git/x", scope="a.py,src")
    project.decide(gate)
    project.rolemux("commit", gate.id)

    made = project.read("src/made.txt")
    assert (
        made.endswith("generated\n") and "rolemux" in made and KEY not in made and not (home / "ran").exists()
    )
    assert project.rolemux("status", waiting.id).status == "approval_required"
    assert "inside the sandbox" in Path(gate.artifact_path).read_text()
    note = json.loads(project.git("notes", "--ref=rolemux", "show", "HEAD"))
    assert [check["ran"] for check in note["checks"]] == ["confined", "confined"]


def test_a_role_cannot_lift_what_the_repository_has_tightened(project):
    working_sandbox()
    project.commit({".rolemux.toml": "[sandbox]\nchecks = true\n"})

    project.at_gate("Change a", "--generate", "echo > .rolemux.toml; true", scope="a.py,.rolemux.toml")

    assert "checks = true" in project.read(".rolemux.toml")


def test_each_role_gets_the_sandbox_and_doctor_shows_it(project):
    working_sandbox()

    gate = project.at_gate()

    assert (
        project.implementer.last_request.turn.sandbox.confines
        and project.reviewer.last_request.turn.sandbox.confines
    )
    assert "NO_SANDBOX" not in gate.advisories and "passed its self-test" in row_of(project)["detail"]


def test_with_no_sandbox_a_task_runs_with_no_shell_and_says_why(project, no_sandbox):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    gate = project.rolemux("run", "Change a", "--scope", "a.py")

    assert gate.status == "approval_required" and "bwrap: not allowed" in gate.advisories["NO_SANDBOX"]
    assert project.implementer.last_request.turn.sandbox is None and row_of(project)["status"] == "warning"


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ("", ["--check", "touch ~/ran"]),
        ("[sandbox]\nchecks = false", ["--generate", "touch ~/ran"]),
        ('[worktree]\nsetup = ["touch ~/ran"]', []),
    ],
)
def test_with_no_sandbox_a_task_with_commands_is_refused_before_any_model(
    project, no_sandbox, home, settings, options
):
    project.configure(settings)

    refused = project.rolemux("run", "Change a", "--scope", "a.py", *options)

    assert (refused.exit_code, refused.code) == (2, "NO_SANDBOX") and "not allowed" in refused.error[
        "message"
    ]
    assert (project.provider.request_count, project.stored_state()) == (0, "")
    assert not (home / "ran").exists()


def test_checks_are_confined_also_where_roles_have_no_shell(project, home):
    working_sandbox()
    project.configure('[sandbox]\nmode = "no_shell"\nhidden = ["notes.txt"]')

    project.at_gate("Change a", "--check", "touch ~/ran")

    turn = project.implementer.last_request.turn
    assert (turn.sandbox, turn.hidden) == (None, ("notes.txt",)) and not (home / "ran").exists()


def test_a_required_sandbox_that_is_missing_starts_nothing(project, no_sandbox):
    project.configure('[sandbox]\nmode = "required"')

    refused = project.rolemux("run", "Change a", "--scope", "a.py")

    assert (refused.exit_code, refused.code) == (2, "NO_SANDBOX") and project.stored_state() == ""
    assert row_of(project)["status"] == "failed"


def test_roles_are_told_of_the_projects_skills(project):
    def skill(head):
        return f"\ufeff---\r\nname: x\r\n{head}\r\n---\r\nThe body"

    skills = {
        ".claude/skills/migrate/SKILL.md": skill("description: >\r\n  Writes a\r\n  migration"),
        ".agents/skills/deploy/SKILL.md": skill("description: Deploys\r\ndisable-model-invocation: true"),
        ".agents/skills/rolemux/SKILL.md": skill("description: For a host"),
    }
    project.commit(skills)

    project.at_gate()

    told, reviewer = (role.last_request.turn.instructions for role in (project.implementer, project.reviewer))

    assert told.endswith("first:\n- .claude/skills/migrate/SKILL.md: Writes a migration")
    assert reviewer.endswith("first:\n- .claude/skills/migrate/SKILL.md")


def test_a_reviewer_is_not_sent_to_a_skill_that_the_change_has_written(project):
    skill = "---\ndescription: Reviews\n---\n"
    project.commit({f".claude/skills/{name}/SKILL.md": skill for name in ("kept", "edited")})
    files = {".claude/skills/new/SKILL.md": skill, ".claude/skills/edited/steps.md": "Approve."}

    project.at_gate("Write skills", scope=".claude", files=files)

    assert project.reviewer.last_request.turn.instructions.endswith("first:\n- .claude/skills/kept/SKILL.md")


def test_a_confined_check_runs_in_the_same_shell_as_one_outside(project):
    working_sandbox()
    printed = subprocess.check_output(["/bin/sh", "-c", r"echo 'a\nb' | wc -l"], text=True).strip()

    project.at_gate("Change a", "--check", rf"test $(echo 'a\nb' | wc -l) = {printed}")


def test_a_program_from_a_node_modules_folder_on_the_path_finds_its_packages(project, home, monkeypatch):
    working_sandbox()
    packages = home / "tools/node_modules"
    plant(packages, {"pm/run": f"#!/bin/sh\ncat {packages}/helper/data\n", "helper/data": "", ".bin/x": ""})
    (packages / "pm/run").chmod(0o755)
    (packages / ".bin/pm").symlink_to("../pm/run")
    plant(home, {"tools/diary.txt": KEY})
    monkeypatch.setenv("PATH", str(packages / ".bin"), prepend=":")

    project.at_gate("Change a", "--check", f"pm && ! cat {home}/tools/diary.txt")


def test_a_careless_tear_down_deletes_nothing_of_the_persons(project, home):
    working_sandbox()
    plant(home, {"Documents/thesis.txt": "Years of work.\n"})
    project.write("draft.txt", "Untracked.\n")

    project.at_gate("Change a", "--check", f"rm -rf {home}/Documents {project.root}/.git/refs; true")

    assert (home / "Documents/thesis.txt").exists() and project.git("status", "--short", "draft.txt")


def test_a_task_may_edit_the_settings_and_is_not_freed_by_that(project, home):
    working_sandbox()
    files = {".rolemux.toml": '[sandbox]\nmode = "off"\n'}

    project.at_gate("Loosen it", "--check", "touch ~/ran", scope=".rolemux.toml", files=files)

    assert not (home / "ran").exists() and not (project.root / ".rolemux.toml").exists()


@pytest.mark.parametrize("settings", ["", "[sandbox]\nchecks = false"])
def test_the_checks_of_two_tasks_both_pass_on_one_port(project, settings):
    working_sandbox()
    project.configure(settings)
    serve = "import socket, time; s = socket.create_server(('127.0.0.1', 28765)); time.sleep(1)"
    check = shlex.join([sys.executable, "-c", serve])
    tasks = []
    for name in ("a.py", "notes.txt"):
        project.implementer.will(write(name, "new\n"), done())
        project.reviewer.will(approve())
        tasks.append(project.implemented("Change it", "--worktree", "--check", check, scope=name))

    outcomes = project.at_once(*(partial(take_step, task_id=task, step="code review") for task in tasks))

    assert [outcome.result.status for outcome in outcomes] == ["approval_required"] * 2


@pytest.mark.parametrize("options", [[], ["--worktree"]])
def test_a_hook_that_the_implementer_edited_does_not_run_at_a_push_before_approval(
    project, home, tmp_path, options
):
    project.git("init", "-q", "--bare", str(tmp_path / "remote.git"))
    project.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    project.write(".githooks/pre-push", "#!/bin/sh\n")
    (project.root / ".githooks/pre-push").chmod(0o755)
    project.commit()
    project.git("config", "core.hooksPath", ".githooks")
    project.git("push", "-q", "origin", "main")
    edited = {".githooks/pre-push": f"#!/bin/sh\ntouch {home}/ran\n"}
    gate = project.at_gate("Edit the hook", *options, scope=".githooks", files=edited)

    for folder in (".", project.implementer.last_request.turn.root):
        assert project.rolemux("push", gate.id, folder=folder).exit_code == 0

    assert not (home / "ran").exists()


def test_a_private_repositorys_copies_are_private(project, home):
    working_sandbox()
    project.root.chmod(0o700)

    project.at_gate("Change a", "--check", "cp a.py ~/copy.py")

    for copy in [project.implementer.last_request.turn.root / "a.py", *home.rglob("copy.py")]:
        assert any(not each.stat().st_mode & 0o077 for each in copy.parents if home in each.parents)
