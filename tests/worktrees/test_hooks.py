"""The person's git hooks: before the review in the sandbox, and wherever RoleMux commits."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import rolemux
from rolemux.sandbox.self_test import Unavailable, tested_sandbox
from tests.support.scripted import approve, done, write
from tests.worktrees.conftest import approved

either_way = pytest.mark.parametrize("where", ["--worktree", "--no-worktree"])
STAGED = "git diff --cached --name-only --diff-filter=d"
TRIMS = f"""status=0
for file in $({STAGED}); do
  grep -q ' $' "$file" && sed 's/ *$//' "$file" > "$file.new" && mv "$file.new" "$file" && status=1
done
exit $status"""
NO_TODO = f'for file in $({STAGED}); do grep -H TODO "$file" && exit 1; done; exit 0'


@pytest.fixture
def confined(project):
    if isinstance(tested_sandbox(), Unavailable):
        pytest.skip("the early hook needs a sandbox")
    return project


def run(project, *options):
    return project.rolemux("run", "Change a", "--scope", "a.py,src", "--id", "fix", *options)


@either_way
@pytest.mark.parametrize("landing", [(), ("--branch", "topic")], ids=["here", "on a branch"])
def test_a_formatters_fix_is_reviewed_and_lands_the_first_time(confined, where, landing):
    project = confined
    project.hook("pre-commit", TRIMS)
    before = project.users_state()
    project.implementer.will(write("a.py", "a = 2   \n"), write("src/new.py", "new \n"), done())
    project.reviewer.will(approve())

    gate = run(project, where)

    assert "+a = 2\n" in project.reviewer.last_request.prompt and project.users_state() == before
    assert not {"EDITED_BETWEEN_TURNS", "HOOK_FAILS"} & gate.advisories.keys()
    project.decide(gate)
    made = project.rolemux("commit", "fix", *landing).commit
    assert project.git("show", f"{made}:a.py", f"{made}:src/new.py") == "a = 2\nnew\n"
    assert project.rolemux("verify", made).exit_code == 0


def test_a_refusal_goes_to_the_implementer_before_any_review(confined):
    project = confined
    project.hook("pre-commit", NO_TODO)
    project.implementer.will(write("a.py", "a = 2  # TODO\n"), done(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    gate = run(project)

    assert "pre-commit hook refuses" in project.implementer.last_request.prompt
    assert "a.py:a = 2  # TODO" in project.implementer.last_request.prompt
    assert (gate.status, len(project.reviewer.requests)) == ("approval_required", 1)


def test_a_hook_that_fails_on_the_files_as_they_were_blocks_nothing(confined):
    project = confined
    project.commit({"a.py": "# TODO\n\n\na = 1\n"})
    project.hook("pre-commit", NO_TODO)

    gate = project.at_gate(files={"a.py": "# TODO\n\n\na = 2\n"})

    assert "without this change too" in gate.advisories["HOOK_FAILS"]


def test_untidy_old_files_do_not_excuse_a_new_fault(confined):
    project = confined
    project.commit({"a.py": "a = 1 \n"})
    project.hook("pre-commit", f"({TRIMS}) || exit 1\n{NO_TODO}")
    project.implementer.will(write("a.py", "a = 2  # TODO\n"), done(), write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())

    assert "HOOK_FAILS" not in run(project).advisories and len(project.implementer.requests) == 2


def test_the_early_hook_runs_what_a_model_wrote_in_the_sandbox(confined, home):
    project = confined
    project.hook("pre-commit", "sh src/lint.sh")
    (home / "planted").write_text("PLANTED")
    script = f"cat {home}/planted > a.py; echo > {home}/escaped; git update-ref refs/heads/evil HEAD; true\n"

    project.at_gate(scope="a.py,src", files={"src/lint.sh": script})

    assert project.read("a.py") == "" and not (home / "escaped").exists()
    assert "evil" not in project.git("branch")


def test_a_hook_in_an_ignored_folder_of_the_checkout_is_found_everywhere(confined):
    project = confined
    project.commit({".husky/pre-commit": TRIMS, ".gitignore": ".husky/_\n"})
    (project.root / ".husky/_").mkdir()
    project.git("config", "core.hooksPath", ".husky/_")
    project.hook("pre-commit", 'sh "$(dirname "$0")/../pre-commit"')
    project.hook("commit-msg", 'echo Hooked >> "$1"')
    project.decide(project.at_gate("Change a", "--id", "fix", files={"a.py": "a = 2 \n"}))

    assert project.rolemux("commit", "fix", "--branch", "topic").exit_code == 0

    assert project.git("show", "topic:a.py") == "a = 2\n" and "Hooked" in project.git("log", "-1", "topic")


def test_review_staged_as_the_hook_does_not_call_itself(confined):
    project = confined
    # The tests' RoleMux is an editable install, whose source may lie where the sandbox hides it.
    project.configure(f"[sandbox]\nreadable = ['{Path(rolemux.__file__).parent}']")
    project.hook("pre-commit", f"{shlex.quote(sys.executable)} -m rolemux review --staged")

    gate = project.at_gate()

    assert "HOOK_FAILS" not in gate.advisories and len(project.rolemux("list").tasks) == 1


def test_hooks_on_a_new_branch_see_its_name_and_the_persons_own_tools(project):
    project.commit({".gitignore": ".venv/\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    approved(project, "fix", {"a.py": "a = 2\n"})
    project.hook("pre-commit", ".venv/bin/python -c pass")
    project.hook("prepare-commit-msg", 'echo "[$(git branch --show-current)] $(cat "$1")" > "$1"')

    project.rolemux("commit", "fix", "--branch", "SHOP-42")

    assert project.git("log", "-1", "--format=%s", "SHOP-42").startswith("[SHOP-42] ")


@either_way
@pytest.mark.parametrize("landing", [(), ("--branch", "topic")], ids=["here", "on a branch"])
def test_a_rewrite_at_the_commit_leaves_the_checkout_as_it_was_and_leads_on(project, where, landing):
    project.decide(project.at_gate("Change a", "--id", "fix", where, files={"a.py": "a = 2 \n"}))
    project.hook("pre-commit", TRIMS)
    before = project.users_state(), project.read("a.py")

    refused = project.rolemux("commit", "fix", *landing)

    assert refused.code == "COMMIT_FAILED" and "`rolemux resume fix`" in refused.error["message"]
    assert (project.users_state(), project.read("a.py")) == before
    project.reviewer.will(approve())
    project.decide(project.rolemux("resume", "fix"))
    made = project.rolemux("commit", "fix", *landing).commit
    assert project.git("show", f"{made}:a.py") == "a = 2\n"


STAGES_A_LIST = "cp a.py notes.txt; cp a.py new.txt; git add notes.txt new.txt"
WANTS_A_LIST = "cmp -s a.py notes.txt || { cp a.py notes.txt; echo stale > report.txt; exit 1; }"


@either_way
@pytest.mark.parametrize(
    ("hook", "landing"),
    [(STAGES_A_LIST, ()), (STAGES_A_LIST, ("--branch", "topic")), (WANTS_A_LIST, ("--branch", "topic"))],
    ids=["staged here", "staged on a branch", "refused on a branch"],
)
def test_a_file_that_a_hook_keeps_up_outside_the_scope_is_reviewed_and_lands(project, where, hook, landing):
    project.hook("pre-commit", hook)
    project.decide(project.at_gate("Change a", "--id", "fix", where))

    assert "`rolemux resume fix`" in project.rolemux("commit", "fix", *landing).error["message"]

    project.reviewer.will(approve())
    gate = project.rolemux("resume", "fix")
    assert "+++ b/notes.txt" in project.reviewer.last_request.prompt
    project.decide(gate)
    made = project.rolemux("commit", "fix", *landing)
    assert set(made.changed_files) == {"a.py", "notes.txt"} | ({"new.txt"} if "add" in hook else set())
    assert project.git("show", f"{made.commit}:notes.txt") == "a = 2\n"
    assert project.rolemux("verify", made.commit).exit_code == 0
    assert "notes.txt" not in (made.out_of_scope or ())
    assert landing or not project.git("status", "--porcelain")


@pytest.mark.parametrize("hook", ["pre-commit", "post-commit"])
def test_a_repeat_finishes_a_commit_on_a_branch_that_was_killed(project, tmp_path, hook):
    approved(project, "fix", {"a.py": "a = 2\n"})
    project.hook(hook, f"mkdir {tmp_path}/once 2>/dev/null && kill -KILL 0; true")
    command = [sys.executable, "-m", "rolemux", "commit", "fix", "--branch", "topic"]
    killed = subprocess.run(command, cwd=project.root, env=os.environ, start_new_session=True)
    assert killed.returncode == -signal.SIGKILL

    made = project.rolemux("commit", "fix", "--branch", "topic").commit

    assert project.git("rev-parse", "topic").strip() == made
    assert project.rolemux("verify", "topic").exit_code == 0


@either_way
@pytest.mark.parametrize("path", ["a.py", "notes.txt", "new.txt"])
def test_a_hook_that_stages_whole_files_commits_no_edit_of_the_persons(project, where, path):
    lines = "".join(f"line{number} = 1\n" for number in range(8))
    project.commit({"a.py": lines})
    mine = f"mine = 1\n{lines}"
    project.write(path, mine)
    start = project.read("a.py") if where == "--no-worktree" else lines
    project.decide(project.at_gate("Change a", "--id", "fix", where, files={"a.py": f"{start}task = 1\n"}))
    project.hook("pre-commit", "git add -A")
    before = project.users_state(), project.read("a.py"), project.read(path)

    refused = project.rolemux("commit", "fix")

    assert (refused.code, refused.paths) == ("LOCAL_EDITS", [path])
    assert (project.users_state(), project.read("a.py"), project.read(path)) == before
    is_mixed = "rolemux undo fix" in refused.error["message"]
    if is_mixed:
        project.rolemux("undo", "fix")
    project.git("stash", "-qu", "--", path)
    if is_mixed:
        project.rolemux("apply", "fix")
    assert project.rolemux("commit", "fix").exit_code == 0
    assert project.git("show", "HEAD:a.py") == f"{lines}task = 1\n"


def test_a_refusing_hooks_edit_outside_the_change_is_named(project):
    approved(project, "fix", {"a.py": "a = 2\n"})
    project.write("src/b.py", "b = 'mine'\n")
    project.hook("pre-commit", "grep -q fresh notes.txt || { echo fresh > notes.txt; exit 1; }")

    assert "Outside the change, notes.txt changed" in project.rolemux("commit", "fix").error["message"]

    project.git("commit", "-qm", "Refresh", "notes.txt")
    assert project.rolemux("commit", "fix").exit_code == 0


@pytest.mark.parametrize("detached", [False, True])
@either_way
def test_no_hook_of_a_commit_runs_another_tasks_unapproved_code(project, home, where, detached):
    project.commit({"lint.sh": f'echo "approved $1" >> {home}/ran\n'})
    if detached:
        project.git("switch", "-q", "--detach")
    project.decide(project.at_gate("Change a", "--id", "fix", where))
    project.at_gate("Lint", scope="lint.sh", files={"lint.sh": f'echo "unapproved $1" >> {home}/ran\n'})
    for name in ("pre-commit", "post-commit", "reference-transaction", "post-index-change"):
        project.hook(name, f"sh lint.sh {name}")

    made = project.rolemux("commit", "fix").commit

    ran = (home / "ran").read_text()
    assert "approved pre-commit" in ran and "unapproved" not in ran
    assert project.git("rev-parse", "HEAD").strip() == made and project.read("a.py") == "a = 2\n"
    assert project.git("status", "--porcelain") == " M lint.sh\n"
    assert project.rolemux("verify", "HEAD").exit_code == 0


@pytest.mark.parametrize("folder", [".githooks", ".husky/_", ".git/hooks"])
def test_nor_does_it_through_an_editable_install_or_its_own_path(project, home, monkeypatch, folder):
    def files(state):
        return {"lib/shop.py": f"print('{state} module')\n", "lint.sh": f"echo {state} script\n"}

    project.commit({".gitignore": ".venv\n.husky/_\n__pycache__\n", **files("approved")})
    project.decide(project.at_gate("Change a", "--id", "fix", scope="a.py"))
    project.at_gate("Other", scope="lib,lint.sh", files=files("unseen"))
    venv = project.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "shop.pth").write_text(str(project.root / "lib"))
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    project.git("config", "core.hooksPath", folder)
    up = "../.." if folder == ".git/hooks" else ".."
    script = f'(python -c "import shop"; sh "$(dirname "$0")/{up}/lint.sh") > {home}/ran'
    project.write(".husky/pre-commit", script)
    project.hook("pre-commit", script if folder != ".husky/_" else 'sh "${0%/*/*}/pre-commit"')

    assert project.rolemux("commit", "fix").exit_code == 0

    assert (home / "ran").read_text() == "approved module\napproved script\n"


def test_nor_does_a_hook_that_links_to_a_script_of_the_project(project, home):
    project.write("tools/hook", '#!/bin/sh\nsh "$(dirname "$(realpath "$0")")/lint.sh"\n')
    (project.root / "tools/hook").chmod(0o755)
    project.commit({"tools/lint.sh": f"echo approved > {home}/ran\n"})
    project.decide(project.at_gate("Change a", "--id", "fix", scope="a.py"))
    project.at_gate("Other", scope="tools", files={"tools/lint.sh": f"echo unseen > {home}/ran\n"})
    (project.root / ".git/hooks/pre-commit").symlink_to("../../tools/hook")

    assert project.rolemux("commit", "fix").exit_code == 0

    assert (home / "ran").read_text() == "approved\n"
