"""A file tool gets the same answer as the shell, under any of a file's names."""

import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from rolemux.process.shell import run_shell
from rolemux.sandbox.files import refusal_to_read, refusal_to_search, refusal_to_write
from rolemux.sandbox.policy import Sandbox
from rolemux.sandbox.shell import Shell
from rolemux.tasks.scope import Scope
from tests.sandbox.world import KEY, plant, working_sandbox


@pytest.fixture(params=["with a shell", "without overlays", "without a sandbox"])
def turn(request, tmp_path):
    @contextmanager
    def turn(root, scope=None):
        sandbox = Sandbox(kind="off") if request.param == "without a sandbox" else working_sandbox()
        if request.param == "without overlays":
            sandbox = replace(sandbox, overlays=False)
        (scratch := tmp_path / "scratch").mkdir(exist_ok=True)
        shell = Shell.of(sandbox, root, scope and Scope((scope,)), scratch)
        with shell.opened():
            yield shell

    return turn


def readable(shell, names):
    """Those of `names` that a file tool may read. The shell must find a planted key in no other."""
    policy = shell.policy
    allowed = {name for name in names if refusal_to_read(policy, name) is None}
    if policy.sandbox.confines:
        line = shell.line_for(f"grep -ls {KEY} {' '.join(map(str, names))}")
        done = run_shell(
            line, cwd=Path(policy.root), timeout=60, stop=threading.Event(), scratch=policy.temporary
        )
        assert set(done.output.split()) == set(map(str, allowed))
    return allowed


def test_in_a_tree_only_the_tasks_files_are_read(repository, tree, home, turn):
    plant(home, {".ssh/id": KEY, "Documents/tax": KEY})
    plant(repository.root, {".env": KEY, "mine.txt": KEY, ".git/rolemux/log": KEY})
    plant(tree, {".env": KEY, "src/own.pem": KEY, "src/a.denied": KEY})
    plant(home, {".claude/settings.json": '{"permissions": {"deny": ["Read(*.denied)"]}}'})
    (tree / "link").symlink_to(home / ".ssh")
    repository.git("remote", "add", "origin", f"https://me:{KEY}@example.test/r.git")
    theirs = [repository.root / name for name in (".env", "mine.txt", ".git/rolemux/log", ".git/config")]

    with turn(tree) as shell:
        names = [".env", "src/own.pem", "link/id", "~/Documents/tax", "/proc/self/environ", *theirs]
        names.append("src/a.denied")
        assert readable(shell, names) == {"src/own.pem"}


@pytest.mark.parametrize("place", ["a checkout", "a subfolder", "no repository", "home"])
@pytest.mark.parametrize("scope", [None, "app.log"])
def test_in_the_persons_own_folder_secrets_are_hidden(repository, home, turn, place, scope):
    repository.commit({".gitignore": ".env*\n*.log\n"})
    roots = {"a checkout": repository.root, "a subfolder": repository.root / "src", "home": home}
    root = roots.get(place, home / "notes")
    secrets = [".env", "sub/.env.local", "deploy.pem", "config/secrets.yml"]
    plain = ["sub/.env.example", "app.log", "secrets.py"]
    plant(root, dict.fromkeys(secrets + plain, KEY))
    plant(home, {".ssh/id": KEY, ".config/app/login": KEY})
    (root / "innocent.txt").hardlink_to(home / ".ssh/id")

    with turn(root, scope) as shell:
        names = [*secrets, *plain, "innocent.txt", home / ".ssh/id", home / ".config/app/login"]
        assert readable(shell, names) == set(plain)
        assert refusal_to_search(shell.policy, ".")


def test_a_write_stays_in_the_scope_and_out_of_dependencies_secrets_and_other_names(
    repository, tree, home, turn
):
    plant(repository.root, {"src/.env": KEY})
    plant(tree, {"src/.env": KEY, "src/node_modules/x.js": "", ".claude/settings.json": "{}"})
    plant(home, {".bashrc": ""})
    (tree / "src/out").symlink_to("../a.py")
    (tree / "src/hard").hardlink_to(home / ".bashrc")
    refused = ["a.py", "src/out", "src/hard", "src/.env", "src/node_modules/x.js", "src/.GIT/config", "~/x"]

    with turn(tree, "src") as shell:
        allowed = ["src/b.py", "src/new/c.py", shell.policy.temporary / "x"]
        assert [name for name in refused + allowed if not refusal_to_write(shell.policy, name)] == allowed


def test_a_folder_without_hidden_files_may_be_searched(tree, home, turn):
    with turn(tree) as shell:
        assert refusal_to_search(shell.policy, ".") is None
        assert refusal_to_search(shell.policy, home.parent)
