"""Tasks in worktrees, through the installed command and the real agent CLIs."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.sharing.conftest import LINES, edited
from tests.support.model_server import After, Call, Shell
from tests.support.scripted import approve, done
from tests.support.vendors import on_request
from tests.support.waiting import PATIENCE_SECONDS, wait_until
from tests.worktrees.conftest import worktrees


def started(installed, name, scope, *options):
    result = installed.look(
        "quick", "start", "--task", f"Task {name}", "--id", name, "--scope", scope, "--worktree", *options
    )
    return Path(result.worktree)


@pytest.mark.parametrize(("implementer", "reviewer"), [("codex", "claude"), *on_request(("claude", "codex"))])
def test_three_tasks_run_beside_a_busy_person_and_all_land(installed, team, implementer, reviewer):
    team = team(implementer=implementer, reviewer=reviewer)
    installed.commit({"long.txt": LINES})
    lines = {"one": "l2", "two": "l8", "three": "l14"}
    trees = {name: started(installed, name, "long.txt", "--check", f"grep {name} long.txt") for name in lines}
    all_at_work, person_is_done = (threading.Barrier(4, timeout=PATIENCE_SECONDS) for _ in range(2))

    def meet():
        all_at_work.wait()
        person_is_done.wait()

    def will_write(text, when):
        team.implementer.will(Shell(f"cat > long.txt <<'END'\n{text}END"), when=when)

    for name, line in lines.items():
        will_write(edited(**{line: name}), f"Task {name}")
        team.implementer.will(After(meet, done()), when=f"Task {name}")
        team.reviewer.will(approve(), when=f"Task {name}")
    running = [installed.start("resume", name) for name in lines]
    all_at_work.wait()
    installed.git("switch", "-qc", "elsewhere")
    installed.commit({"long.txt": "rewritten\n"})
    installed.git("switch", "-q", "main")
    installed.commit({"long.txt": edited(l14="person")})
    installed.write("long.txt", edited(l14="person", l20="uncommitted"))
    person_is_done.wait()

    for (name, line), gate in zip(lines.items(), [each.result() for each in running], strict=True):
        assert (gate.status, gate.out_of_scope) == ("approval_required", None), gate
        changed = [each for each in installed.look("diff", name).diff.splitlines() if each[0] in "+-"]
        assert changed[2:] == [f"-line {line[1:]}", f"+{name}"]
        installed.decide(gate)
    assert [installed.rolemux("commit", name).code for name in lines] == [None, None, "CONFLICT"]
    landed = {"l2": "one", "l8": "two", "l14": "person and three"}
    will_write(edited(**landed), "conflicts with it")
    team.implementer.will(done(), when="conflicts with it")
    team.reviewer.will(approve(), when="Task three")
    installed.decide(installed.rolemux("rebase", "three"))

    assert installed.rolemux("commit", "three").exit_code == 0
    assert installed.git("show", "HEAD:long.txt") == edited(**landed)
    assert installed.read("long.txt") == edited(**landed, l20="uncommitted")
    assert installed.rolemux("verify", "HEAD~3..").exit_code == 0
    assert worktrees(installed) == [] and not any(tree.exists() for tree in trees.values())


@pytest.mark.parametrize(
    ("provider", "environment"),
    [
        *[("claude", "the checkout's"), ("codex", "the checkout's"), ("anthropic", "its own")],
        *on_request(("claude", "its own"), ("codex", "its own"), ("anthropic", "the checkout's")),
    ],
)
def test_a_roles_commands_import_the_tasks_files(installed, team, monkeypatch, provider, environment):
    team = team(implementer=provider, reviewer=provider)
    installed.commit({".gitignore": ".venv\n__pycache__\n", "src/shop.py": "PRICE = 1\n"})
    install = f"{sys.executable} -m venv --without-pip .venv"
    install += ' && cd .venv/lib/*/site-packages && echo "$OLDPWD/src" > shop.pth'
    subprocess.run(install, shell=True, cwd=installed.root, check=True)
    monkeypatch.setenv("PATH", f"{installed.root}/.venv/bin{os.pathsep}{os.environ['PATH']}")
    if environment == "its own":
        with (Path.home() / ".rolemux/config.toml").open("a") as config:
            config.write(f"[worktree]\nsetup = {json.dumps([install])}\n")
    tree = started(installed, "price", "src")
    shell = (lambda command: Call("shell", {"command": command})) if provider == "anthropic" else Shell
    look = shell("python -c 'import shop, sys; print(shop.PRICE * 2, sys.prefix)'")
    team.implementer.will(shell("echo 'PRICE = 617' > src/shop.py"), look, done())
    team.reviewer.will(look, approve())

    assert installed.rolemux("resume", "price").status == "approval_required"

    seen = f"1234 {tree}/.venv"
    assert seen in team.implementer.requests[-1] and seen in team.reviewer.requests[-1]


def test_a_detached_set_up_shows_its_progress_and_can_be_cancelled(installed, stand_ins):
    config = Path.home() / ".rolemux/config.toml"
    config.write_text(f"{config.read_text()}[worktree]\nsetup = ['sleep 600']\n")

    begun = installed.rolemux(
        "run", "Build job", "--id", "job", "--scope", "job.py", "--worktree", "--detach"
    )

    assert Path(begun.worktree, "a.py").exists()
    wait_until(lambda: "$ sleep" in (installed.look("status", "job").last_activity or ""))
    installed.rolemux("cancel", "job")
    assert installed.look("status", "job").failure["code"] == "INTERRUPTED" and not stand_ins.logged("asked")
    config.write_text(config.read_text().replace("sleep 600", "true"))
    installed.rolemux("resume", "job", "--detach")
    assert installed.rolemux("wait", "job").status == "approval_required"
    assert installed.git("status", "--porcelain") == ""
