"""A check passes on what will be committed, and on nothing else that a folder happens to hold."""

import shutil
import subprocess

import pytest

from tests.support.scripted import approve, done, in_the_tree, write
from tests.worktrees.conftest import approved

either_way = pytest.mark.parametrize("where", ["--worktree", "--no-worktree"])
CHECK = "sh src/main.sh"


def passes_in_a_fresh_clone(project, tmp_path, check):
    project.git("clone", "-q", ".", str(tmp_path / "fresh"))
    return subprocess.run(check, shell=True, cwd=tmp_path / "fresh", capture_output=True).returncode == 0


@either_way
@pytest.mark.parametrize("helper", ["src/lib/util.sh", "helper.sh"], ids=["ignored", "outside the scope"])
def test_a_file_that_the_commit_would_lack_goes_back_before_any_review(project, tmp_path, where, helper):
    project.commit({".gitignore": "lib/\n"})
    project.implementer.will(
        *(write(helper, "true\n", reported=False), write("src/main.sh", f". ./{helper}\n"), done()),
        *(write("src/util.sh", "true\n"), write("src/main.sh", ". ./src/util.sh\n"), done()),
    )
    project.reviewer.will(approve())

    gate = project.rolemux("run", "Add main", "--scope", "src", "--check", CHECK, "--id", "fix", where)

    told = project.implementer.last_request.prompt
    assert "fails on a fresh copy" in told and helper.removesuffix("/util.sh") in told.split("lacks these")[1]
    assert len(project.reviewer.requests) == 1
    project.decide(gate)
    assert project.rolemux("commit", "fix").exit_code == 0
    assert passes_in_a_fresh_clone(project, tmp_path, CHECK)


@either_way
def test_checks_run_once_if_nothing_but_bytecode_lies_beside_the_change(project, tmp_path, where):
    project.commit({".gitignore": "__pycache__/\n"})
    project.implementer.will(write("src/__pycache__/a.pyc", "x", reported=False))
    count = tmp_path / "count"
    project.decide(project.at_gate("Change a", "--check", f"echo run >> {count}", "--id", "fix", where))

    assert project.rolemux("commit", "fix").exit_code == 0
    assert count.read_text() == "run\n"


@either_way
def test_a_branch_that_renamed_what_the_change_needs_gets_no_failing_commit(project, where):
    project.commit({"src/util.sh": "true\n"})
    files = {"src/main.sh": ". ./src/util.sh\n"}
    options = ("--check", CHECK, "--id", "fix", where)
    project.decide(project.at_gate("Add main", *options, scope="src/main.sh", files=files))
    project.git("mv", "src/util.sh", "src/tools.sh")
    project.git("commit", "-qm", "Rename", "src/util.sh", "src/tools.sh")
    head = project.git("rev-parse", "HEAD")

    assert project.rolemux("commit", "fix").code == "CHECK_FAILED"
    assert project.git("rev-parse", "HEAD") == head


BUILD = "mkdir -p build && cp src/*.sh build/ && cd build && sh main.sh"


def test_a_rebase_does_not_pass_on_the_output_of_an_earlier_build(project):
    project.commit({".gitignore": "build/\n", "src/util.sh": "true\n"})
    approved(project, "fix", {"src/main.sh": ". ./util.sh\n"}, "--check", BUILD)
    project.git("rm", "-q", "src/util.sh")
    project.git("commit", "-qm", "Remove util")
    assert project.rolemux("commit", "fix").code == "CHECK_FAILED"
    project.implementer.will(write("src/main.sh", "true\n"), done())
    project.reviewer.will(approve())

    gate = project.rolemux("rebase", "fix")

    assert gate.status == "approval_required" and "util.sh" in project.implementer.last_request.prompt


def test_a_later_round_does_not_pass_on_the_output_of_an_earlier_one(project):
    project.commit({".gitignore": "build/\n", "src/util.sh": "true\n"})
    files = {"src/main.sh": ". ./util.sh\n"}
    gate = project.at_gate("Add main", "--check", BUILD, "--id", "fix", scope="src", files=files)
    project.implementer.will(in_the_tree(lambda root: (root / "src/util.sh").unlink()), done())
    project.implementer.will(write("src/main.sh", "true\n"), done())
    project.reviewer.will(approve("F1"))

    assert project.rolemux("tell", gate.id, "Remove util", "--human-confirmed").status == "approval_required"
    assert "lacks these, or has them as they were: build" in (project.implementer.last_request.prompt)


@pytest.mark.skipif(not shutil.which("python3"), reason="needs python3")
def test_a_fix_of_the_same_length_within_the_second_is_what_the_check_runs(project):
    project.commit({".gitignore": "__pycache__/\n"})

    def same_second(text):
        def step(root):
            (root / "a.py").write_text(text)
            subprocess.run(["touch", "-t", "202001010000", root / "a.py"], check=True)

        return in_the_tree(step)

    project.implementer.will(same_second("a = 3\n"), done(), same_second("a = 2\n"), done())
    project.reviewer.will(approve())
    check = "env -u PYTHONDONTWRITEBYTECODE python3 -c 'import a; assert a.a == 2'"

    assert project.rolemux("run", "Two", "--scope", "a.py", "--check", check).status == "approval_required"


@either_way
@pytest.mark.parametrize(
    "command",
    ["mkdir -p src/old/logs", "mkdir src/old/logs/__pycache__ && touch src/old/logs/__pycache__/a.pyc"],
    ids=["empty", "only a cache"],
)
def test_a_folder_that_the_commit_would_lack_goes_back_before_any_review(project, tmp_path, where, command):
    project.commit({".gitignore": "__pycache__/\n", "src/old/logs/a.py": ""})
    emptying = in_the_tree(
        lambda root: subprocess.run(f"rm src/old/logs/a.py && {command}", shell=True, cwd=root, check=True)
    )
    project.implementer.will(emptying, done(), write("src/old/logs/.gitkeep", ""), done())
    project.reviewer.will(approve())
    check = "test -d src/old/logs"

    project.decide(project.rolemux("run", "Tidy", "--scope", "src", "--check", check, "--id", "fix", where))

    assert "src/old/logs/" in project.implementer.last_request.prompt.split("lacks these")[1]
    assert project.rolemux("commit", "fix").exit_code == 0
    assert passes_in_a_fresh_clone(project, tmp_path, check)


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("src/shop_pb2.py", "true"),
        ("src/generated/old.py", "true"),
        ("src/generated/new.py", "true"),
        ("src/other/a.py", "git init -q"),
        ("src/other/a.py", "git init -q && git add . && git commit -qm First"),
    ],
)
def test_no_check_passes_on_an_edit_of_borrowed_code_or_in_a_nested_repository(project, path, command):
    project.commit({".gitignore": "*_pb2.py\ngenerated/\n"})
    project.write("src/shop_pb2.py", "old\n")
    project.write("src/generated/old.py", "old\n")
    running = in_the_tree(lambda root: subprocess.run(command, shell=True, cwd=(root / path).parent))
    project.implementer.will(write(path, "new\n", reported=False), running, write("a.py", "a = 2\n"))
    project.implementer.will(done(), done())

    project.rolemux("run", "Change a", "--scope", "a.py,src", "--check", f"grep new {path}", "--worktree")

    assert "fails on a fresh copy" in project.implementer.last_request.prompt
    assert not project.reviewer.requests


def test_no_commit_rests_on_an_edit_of_what_the_set_up_made(project):
    project.configure('[worktree]\nsetup = ["mkdir -p packages && echo old > packages/a"]')
    project.commit({".gitignore": "packages/\n"})
    project.implementer.will(write("packages/a", "new\n", reported=False))
    approved(project, "fix", {"a.py": "a = 2\n"}, "--check", "grep new packages/a")

    assert project.rolemux("commit", "fix").code == "CHECK_FAILED"


@pytest.mark.confined
@pytest.mark.parametrize(
    "command", ["echo true > src/run && chmod +x src/run", 'ln -s "$PWD/tool" src/run'], ids=["mode", "link"]
)
def test_no_check_passes_on_a_mode_or_a_link_that_holds_only_in_the_tasks_tree(project, command):
    project.write("tool", "true\n")
    (project.root / "tool").chmod(0o755)
    project.commit()
    project.git("config", "core.fileMode", "false")
    running = in_the_tree(lambda root: subprocess.run(command, shell=True, cwd=root, check=True))
    project.implementer.will(running, done(), done())

    project.rolemux("run", "Add run", "--scope", "src", "--check", "src/run", "--worktree")

    assert "fails on a fresh copy" in project.implementer.last_request.prompt
    assert not project.reviewer.requests


def test_a_check_that_leans_on_a_cache_lets_no_commit_through(project):
    project.commit({".gitignore": ".cache/\n"})
    project.implementer.will(
        *(write(f".cache/{name}", "x", reported=False) for name in ("CACHEDIR.TAG", "data"))
    )
    project.decide(project.at_gate("Change a", "--check", "test -e .cache/data", "--id", "fix"))

    assert project.rolemux("commit", "fix").code == "CHECK_FAILED"


def test_a_check_sees_the_line_ends_that_a_clone_gets(project):
    project.commit({".gitattributes": "*.txt text eol=crlf\n"})
    project.implementer.will(write("src/new.txt", "one\n"), done(), write("src/new.txt", "two\n"), done())
    project.reviewer.will(approve())
    check = "grep -qx one src/new.txt || grep -q two src/new.txt"

    gate = project.rolemux("run", "Add it", "--scope", "src", "--check", check)

    assert gate.status == "approval_required" and "fresh copy" in project.implementer.last_request.prompt


@either_way
@pytest.mark.needs("git-crypt")
def test_a_task_that_drops_git_crypts_filter_puts_no_plain_text_in_a_ref(project, where):
    project.git("crypt", "init")
    project.commit({".gitattributes": "*.vault filter=git-crypt\n", "k.vault": "PLANTED\n"})
    files = {".gitattributes": "*.sh text\n", "k.vault": "PLANTED, and more\n"}

    gate = project.at_gate("Tidy up", where, scope=".gitattributes,k.vault", files=files)

    objects = project.git("rev-list", "--objects", "--no-object-names", "--all")
    stored = subprocess.run(
        ["git", "cat-file", "--batch"], input=objects.encode(), cwd=project.root, capture_output=True
    )
    assert gate.changed_files == [".gitattributes", "k.vault"]
    assert b"GITCRYPT" in stored.stdout and b"PLANTED" not in stored.stdout
    assert "PLANTED" not in project.reviewer.last_request.prompt
