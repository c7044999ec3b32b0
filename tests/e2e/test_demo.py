"""`scripts/demo` with its scripted model, from an empty HOME."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rolemux.sandbox.self_test import Unavailable
from rolemux.sandbox.self_test import tested_sandbox as find_sandbox
from tests.support.project import Project
from tests.support.terminal import on_a_terminal

ROOT = Path(__file__).parents[2]
DEMO = [sys.executable, ROOT / "scripts" / "demo", "--rolemux", Path(sys.executable).with_name("rolemux")]
PLAN_GATE, CODE_GATE = "[e]dit the plan:", "[v]iew the diff:"


@pytest.fixture
def env(home, tmp_path):
    (home / ".gitconfig").unlink()
    return os.environ | {"TMPDIR": str(tmp_path)}


def needs_a_sandbox():
    if isinstance(found := find_sandbox(), Unavailable):
        pytest.skip(found.problem)


def unattended(env, *options, exit_code=0):
    done = subprocess.run(
        [*DEMO, *options], stdin=subprocess.DEVNULL, capture_output=True, text=True, env=env
    )
    assert done.returncode == exit_code, done.stdout + done.stderr
    return done.stdout


def attended(env, answers, *options):
    answers = answers | {"# Enter runs it": "", "Go ahead? [y/N]:": "y", "Commit it? [Y/n]:": "y"}
    answers["Go ahead? [Y/n]:"] = "n"  # The offer to set the repository up, which `--live` meets.
    shown = []
    with on_a_terminal([*DEMO, *options], env=env) as terminal:
        while prompt := terminal.wait_for(*answers):
            shown += terminal.lines()
            terminal.enter(answers[prompt])
        printed = "\n".join(shown + terminal.lines())
        assert terminal.process.returncode == 0, printed
    return printed


def project_in(folder):
    [root] = folder.glob("rolemux-demo-*/splitbill")
    return Project(root)


def assert_in_order(text, *parts):
    rest = text
    for part in parts:
        _, found, rest = rest.partition(part)
        assert found, f"{part!r} is missing or out of place in:\n{text}"


def assert_is_mended_and_committed(project):
    bill = [sys.executable, "-m", "splitbill", "$19.99", "host", "guest"]
    assert subprocess.check_output(bill, cwd=project.root) == b"host: $10.00\nguest: $9.99\n"
    assert not project.git("status", "--porcelain")


@pytest.mark.needs("ssh-keygen")
def test_it_goes_from_failing_tests_to_a_signed_and_verified_commit(env, home, tmp_path):
    needs_a_sandbox()

    printed = unattended(env)

    assert_in_order(
        printed,
        *("No real model is used", "\nFAILED", "Make the worktree", "approves on your behalf"),
        *("repro: fails", "repro: passes", "it failed, and it passed after the fix"),
        "$ shell python3 -m splitbill 19.99 payer\n    Exit code 0\n    payer: $19.99",
        *("INTERRUPTED", "$ rolemux resume", "Test a split of one cent too", "Your words are recorded"),
        *("A split between nobody is refused.", "What the steering did", "+    def test_one_cent"),
        *("$ rolemux evidence", "test_one_cent", "throw-away SSH key"),
        *("\nOK\n", "--signers", "1 commit verified"),
    )
    project = project_in(tmp_path)
    assert_is_mended_and_committed(project)
    [commit] = project.rolemux("verify", "origin/main..HEAD", "--signers", ".github/signers").commits
    assert commit["approved_by"] == ["author@example.com"]
    assert f"The project is in {project.root}" in printed and list(home.iterdir()) == []


@pytest.mark.skipif(sys.platform == "darwin", reason="Seatbelt is not looked for on PATH")
def test_without_a_sandbox_and_ssh_keygen_it_says_what_it_leaves_out(env, tmp_path):
    """The person also approves and commits at once, and still reaches the end."""
    programs = tmp_path / "programs"
    programs.mkdir()
    for name in ("git", "sh", "bash", "env"):
        (programs / name).symlink_to(shutil.which(name))

    printed = attended(env | {"PATH": str(programs)}, {PLAN_GATE: "a", CODE_GATE: "a"})

    assert_in_order(
        printed,
        "There is no sandbox",
        "has no sandbox",
        "nobody is refused",
        "evidence: left out",
        "ssh-keygen is missing",
        "no signature",
        "verified in origin/main..HEAD",
        "That is the whole task",
    )
    assert "on your behalf" not in printed
    assert "repro: fails" not in printed and "$ shell" not in printed and "no tool" not in printed
    assert_is_mended_and_committed(project_in(tmp_path))


def test_live_uses_the_persons_own_models_and_decides_no_gate_for_them(env, home, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from demo_model import DemoModel

    assert "To choose real models" in unattended(env | {"TMPDIR": str(home)}, "--live", exit_code=2)

    with DemoModel(pause=0) as model:
        (home / ".rolemux").mkdir(exist_ok=True)
        (home / ".rolemux" / "config.toml").write_text(model.config())
        alone = unattended(env | {"TMPDIR": str(home)}, "--live", exit_code=3)
        printed = attended(env, {PLAN_GATE: "a", CODE_GATE: "a"}, "--live")

    assert "approval required" in alone and "Ask the implementer" not in alone
    assert "No real model" not in printed and "1 commit verified" in printed
    assert_is_mended_and_committed(project_in(tmp_path))
