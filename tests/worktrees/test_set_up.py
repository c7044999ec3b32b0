"""A worktree that can run the project, and that never tests the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rolemux.sandbox import self_test
from rolemux.sandbox.policy import Sandbox
from tests.support.project import Project
from tests.support.scripted import approve, done, write
from tests.worktrees.conftest import approved, at_gate, inside, worktrees
from tests.worktrees.test_borrowing import contents

TEST = "python -c 'import shop; assert shop.PRICE == 1, shop.PRICE'"
FINDER = """
import sys, importlib.util
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, %r) if name == "shop" else None
sys.meta_path.append(Finder)
"""


def set_up_with(project, *commands):
    project.configure(f"[worktree]\nsetup = {json.dumps(commands)}")


def start(project, *options):
    return project.rolemux(
        "quick", "start", "--task", "Do", "--id", "fix", "--scope", "src", "--worktree", *options
    )


def test_files_that_are_both_ignored_and_included_are_copied(project, tmp_path):
    project.commit(
        {".gitignore": ".env\ndeps/\nsecret\n", ".worktreeinclude": "\ufeff.env\r\ndeps/\r\ndraft\r\n"}
    )
    for path in (".env", "deps/tool/run", "secret", "draft"):
        project.write(path, path)
    (project.root / "deps/tool/run").chmod(0o750)
    links = {
        "near": "tool/run",
        "back": project.root / "src",
        "far": os.path.relpath(tmp_path, project.root / "deps"),
    }
    for name, target in links.items():
        (project.root / "deps" / name).symlink_to(target)

    tree = inside(project, start(project)).root

    assert {each.name for each in tree.iterdir()} & {".env", "deps", "secret", "draft"} == {".env", "deps"}
    assert (tree / "deps/tool/run").stat().st_mode & 0o777 == 0o750
    assert [(tree / "deps" / name).readlink() for name in links] == [Path("tool/run"), tree / "src", tmp_path]


def test_a_failed_set_up_shows_its_output_calls_no_model_and_can_be_retried(project):
    set_up_with(project, "echo no such; echo package >&2; exit 3")

    failed = project.rolemux("run", "Change a", "--id", "fix", "--scope", "a.py", "--worktree")

    assert (failed.exit_code, failed.code, project.provider.request_count) == (5, "SETUP_FAILED", 0)
    assert "no such\npackage" in failed.error["message"] and "resume fix" in failed.hint
    assert project.rolemux("status", "fix").failure["code"] == "SETUP_FAILED"
    assert project.rolemux("path", "fix").path == failed.worktree
    set_up_with(project, "true")
    project.implementer.will(write("a.py", "a = 2\n"), done())
    assert project.rolemux("retry", "fix").status == "implemented"


def test_set_up_runs_on_the_base_also_in_a_rebuild_and_is_no_part_of_the_change(project):
    set_up_with(project, "cp a.py src/seen; echo more >> notes.txt")
    tree = approved(project, "fix", {"a.py": "a = 2\n", "src/b.py": "b = 2\n"})
    shutil.rmtree(tree.root)

    assert "$ cp a.py" in project.printed("path", "fix")[2]
    assert (tree.read("src/seen"), tree.read("a.py")) == ("a = 1\n", "a = 2\n")
    assert project.rolemux("commit", "fix").changed_files == ["a.py", "src/b.py"]
    assert (worktrees(project), project.git("status", "--porcelain")) == ([], "")


def test_submodules_come_from_the_checkout_with_no_remote(project, tmp_path):
    library = Project(shutil.copytree(project.root, tmp_path / "library"))
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    project.commit()
    shutil.rmtree(library.root)

    approved(project, "fix", {"a.py": "a = 2\n"}, "--check", "test -f lib/notes.txt")
    project.commit({"other.txt": "other\n"})

    assert project.rolemux("commit", "fix").exit_code == 0
    assert (worktrees(project), project.read("lib/notes.txt")) == ([], "notes\n")


def test_a_sparse_checkout_gives_a_sparse_worktree(project):
    project.commit({"far/away.txt": "away\n"})
    project.git("sparse-checkout", "set", "src")

    tree = approved(project, "fix", {"src/b.py": "b = 2\n"})

    assert not (tree.root / "far").exists()
    assert project.rolemux("commit", "fix").changed_files == ["src/b.py"]
    assert project.git("status", "--porcelain") == ""


@pytest.mark.needs("git-lfs")
def test_files_in_lfs_are_whole_in_the_worktree_and_pointers_in_the_commit(project):
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "large\n"})

    tree = approved(project, "fix", {"new.bin": "larger\n"})

    assert tree.read("old.bin") == "large\n"
    assert project.rolemux("commit", "fix").exit_code == 0
    assert project.read("new.bin") == "larger\n" and "oid sha256" in project.git("show", "HEAD:new.bin")


@pytest.fixture
def packages(project, monkeypatch):
    """The site-packages of an active environment in the checkout, for a project with a src layout."""
    project.commit({".gitignore": ".venv\n__pycache__\n", "src/shop/__init__.py": "PRICE = 1\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(project.root / ".venv"))
    monkeypatch.setenv("PATH", f"{project.root}/.venv/bin{os.pathsep}{os.environ['PATH']}")
    return next(project.root.glob(".venv/lib/*/site-packages"))


def install(project, packages, how):
    if how == "path":
        (packages / "__editable__.shop.pth").write_text(f"{project.root}/src\n")
    else:
        (packages / "__editable___finder.py").write_text(FINDER % f"{project.root}/src/shop/__init__.py")
        (packages / "__editable__.shop.pth").write_text("import __editable___finder\n")


def reviewed(project, step, check=TEST):
    project.implementer.will(step, done(), write("src/b.py", "b = 'a fix'\n"), done())
    project.reviewer.will(approve())
    start(project, "--check", check)
    project.rolemux("implement", "fix")
    return project.rolemux("code", "review", "fix")


@pytest.fixture(params=["true", "false"], ids=["confined", "unconfined"])
def either_way(request, project):
    if request.param == "true" and not isinstance(self_test.tested_sandbox(), Sandbox):
        pytest.skip("no sandbox works here")
    project.configure(f"[sandbox]\nchecks = {request.param}")


@pytest.fixture
def elsewhere(project, packages, home, monkeypatch):
    """The same environment outside the checkout, as Poetry's or conda's is, so that it is not borrowed."""
    environment = home / ".virtualenvs/shop"
    shutil.move(project.root / ".venv", environment)
    monkeypatch.setenv("VIRTUAL_ENV", str(environment))
    monkeypatch.setenv("PATH", f"{environment}/bin{os.pathsep}{os.environ['PATH']}")
    return environment / packages.relative_to(project.root / ".venv")


@pytest.mark.parametrize(
    "check",
    [
        TEST,
        f"PYTHONPATH=. .venv/bin/{TEST}",
        f"cd {{root}} && {{root}}/.venv/bin/{TEST}".replace("-c", "-I -c"),
    ],
)
def test_the_tasks_break_fails_a_check_and_the_checkouts_does_not(project, packages, either_way, check):
    install(project, packages, "path")
    check, before = check.format(root=project.root), contents(project.root / ".venv")
    project.implementer.will(
        write("src/shop/__init__.py", "PRICE = 7\n"),
        done(),
        write("src/shop/__init__.py", "PRICE =+1\n"),
        done(),
    )
    project.reviewer.will(approve())
    start(project, "--check", check)
    project.write("src/shop/__init__.py", "PRICE = 99\n")

    gate = project.rolemux("resume", "fix")

    assert (
        gate.status == "approval_required" and "AssertionError: 7" in project.implementer.last_request.prompt
    )
    assert contents(project.root / ".venv") == before


@pytest.mark.parametrize("how", ["path", "finder"])
def test_an_editable_install_outside_the_checkout_tests_the_worktree(project, elsewhere, either_way, how):
    install(project, elsewhere, how)

    result = reviewed(project, write("src/shop/__init__.py", "PRICE = 77\n"))

    assert result.failed_check == TEST and "AssertionError: 77" in project.implementer.last_request.prompt


@pytest.mark.parametrize("how", ["path", "finder"])
def test_a_module_that_the_task_deleted_is_not_taken_from_the_checkout(project, elsewhere, how):
    install(project, elsewhere, how)

    result = reviewed(project, lambda turn: shutil.rmtree(turn.root / "src/shop") or [])

    assert result.failed_check == TEST and "shop" in project.implementer.last_request.prompt


def test_a_check_runs_a_fix_of_the_same_length_and_time(project, either_way):
    project.commit({".gitignore": "__pycache__\n"})

    def at_one_time(text):
        def step(turn):
            events = write("a.py", text)(turn)
            os.utime(turn.root / "a.py", (1e9, 1e9))
            return events

        return step

    project.implementer.will(at_one_time("a = 3\n"), done(), at_one_time("a = 2\n"), done())
    project.reviewer.will(approve())

    gate = project.rolemux("run", "Do", "--scope", "a.py", "--check", "python -c 'import a; assert a.a == 2'")

    assert gate.status == "approval_required"


def test_a_retry_has_what_the_person_has_installed_meanwhile(project):
    project.commit({".gitignore": "node_modules\n"})
    project.implementer.will(write("a.py", "a = 2\n"), done(), done("The tool is missing."))
    project.reviewer.will(approve())
    stopped = project.rolemux(
        "run", "Do", "--id", "fix", "--scope", "a.py", "--check", "node_modules/.bin/tool"
    )
    assert stopped.status != "approval_required"
    project.write("node_modules/.bin/tool", "#!/bin/sh\n")
    (project.root / "node_modules/.bin/tool").chmod(0o755)

    assert project.rolemux("retry", "fix").status == "approval_required"


def test_variables_that_name_the_checkout_name_the_worktree(project, monkeypatch):
    project.write("bin/price", "#!/bin/sh\necho 1\n")
    (project.root / "bin/price").chmod(0o755)
    project.commit()
    monkeypatch.setenv("PATH", f"{project.root}/bin{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PROJECT_ROOT", str(project.root))
    files = {"bin/price": "#!/bin/sh\necho 2\n", "a.py": "a = 2\n"}

    at_gate(project, "fix", files, "--check", 'test $(price) = 2 && grep 2 "$PROJECT_ROOT/a.py"')


def test_the_checkouts_build_output_is_not_found_through_a_variable(project, monkeypatch):
    project.configure("[sandbox]\nchecks = false")
    project.commit({".gitignore": "dist\n"})
    project.write("dist/price", "#!/bin/sh\n")
    (project.root / "dist/price").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/dist{os.pathsep}{os.environ['PATH']}")

    at_gate(project, "fix", {"a.py": "a = 2\n"}, "--check", "! command -v price")


@pytest.mark.parametrize(
    "check", [f"PYTHONPATH=. {TEST}", TEST.replace("-c", "-I -c"), "sh test.sh", "sh go.sh"]
)
def test_an_unconfined_check_that_would_test_the_checkout_stops_before_any_model(project, elsewhere, check):
    project.configure("[sandbox]\nchecks = false")
    install(project, elsewhere, "path")
    project.commit({"test.sh": f"export PYTHONPATH=tests\n{TEST}\n", "go.sh": f"cd {project.root}\n"})

    stopped = project.rolemux("run", "Do", "--scope", "src", "--worktree", "--check", check)

    assert (stopped.exit_code, stopped.code, project.provider.request_count) == (5, "TESTS_THE_CHECKOUT", 0)


def test_set_up_cannot_reach_the_persons_environment_and_the_checks_use_the_one_that_it_made(
    project, packages
):
    install(project, packages, "path")
    for name in ("pip", "installer"):
        project.write(f".venv/bin/{name}", "#!/bin/sh\n")
        (project.root / ".venv/bin" / name).chmod(0o755)
    theirs = f"{project.root}/.venv"
    is_apart = f'test -z "$VIRTUAL_ENV" && test "$(command -v pip)" != {theirs}/bin/pip && installer'
    set_up_with(project, is_apart, "python -m venv --without-pip .venv")

    at_gate(
        project,
        "fix",
        {"a.py": "a = 2\n"},
        "--check",
        'test "$(command -v python)" = "$PWD/.venv/bin/python"',
    )


def with_pip(project):
    """Like the real one, it names its Python in full and installs into that one's environment."""
    installs = "import sys; open(sys.prefix + '/installed', 'w')"
    project.write(".venv/bin/pip", f"#!{project.root}/.venv/bin/python\n{installs}\n")
    (project.root / ".venv/bin/pip").chmod(0o755)


@pytest.mark.parametrize("command", ["pip install -e .", ". .venv/bin/activate && pip install -e ."])
def test_set_up_installs_into_the_worktrees_copy_of_a_committed_environment(project, packages, command):
    with_pip(project)
    project.commit({".gitignore": ""})
    set_up_with(project, command)

    tree = inside(project, start(project)).root

    assert (tree / ".venv/installed").exists() and not (project.root / ".venv/installed").exists()


@pytest.mark.parametrize("way", [".gitignore", ".worktreeinclude"])
def test_a_link_to_an_environment_is_away_during_the_set_up(project, packages, tmp_path, way):
    with_pip(project)
    shared = Path(shutil.move(project.root / ".venv", tmp_path / "shared"))
    (project.root / ".venv").symlink_to(shared)
    project.commit({way: ".venv\n" if way == ".worktreeinclude" else ""})
    set_up_with(project, ".venv/bin/pip install -e . || true")

    tree = inside(project, start(project)).root

    assert not (shared / "installed").exists() and (tree / ".venv").readlink() == shared


def test_set_up_does_not_get_a_python_that_was_copied_into_the_persons_environment(project, packages):
    shutil.rmtree(project.root / ".venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "--copies", project.root / ".venv"])
    set_up_with(project, "python -c 'import sys; print(sys.prefix)' > prefix")

    assert inside(project, start(project)).read("prefix").strip() != f"{project.root}/.venv"


def test_a_copied_file_that_the_base_does_not_ignore_yet_is_no_work_of_the_task(project):
    for path in (".gitignore", ".worktreeinclude", ".env"):
        project.write(path, ".env\n")
    tree = approved(project, "fix", {"a.py": "a = 2\n"})
    assert tree.read(".env")

    assert project.rolemux("commit", "fix").changed_files == ["a.py"]
    assert worktrees(project) == []


def test_a_check_may_name_a_program_of_the_checkouts_environment(project, packages, home):
    (home / "shop").symlink_to(project.root)

    at_gate(project, "fix", {"a.py": "a = 2\n"}, "--check", "~/shop/.venv/bin/python -c 'import a'")


def test_landing_from_another_checkout_prepares_as_the_first_one_did(project, tmp_path):
    project.commit({".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    project.write(".env", "KEY=1\n")
    approved(project, "fix", {"a.py": "a = 2\n"}, "--check", "test -f .env")
    project.git("worktree", "add", "-qb", "other", tmp_path / "other")
    other = Project(tmp_path / "other")
    other.commit({"other.txt": "other\n"})

    assert other.rolemux("commit", "fix").exit_code == 0
    assert (other.read("a.py"), project.read("a.py")) == ("a = 2\n", "a = 1\n")
