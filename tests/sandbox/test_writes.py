"""What a command can and cannot change."""

import os
import sys

import pytest

from rolemux.sandbox.policy import private_folders, real
from rolemux.sandbox.view import MOST_RULES
from tests.sandbox.world import contents, plant

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs mounts")
IGNORED = ".env\ndata/\ndist/\ntarget/\nnode_modules/\n.venv/\n"


def changed_by(root, action):
    before = contents(root)
    action()
    after = contents(root)
    return {name for name in before | after if before.get(name) != after.get(name)}


def change_all(*names):
    return "; ".join(f"echo changed >> '{name}'" for name in names)


@pytest.mark.parametrize(
    ("scope", "changed"),
    [
        ("a.py", {"a.py"}),
        ("src", {"src/b.py", "src/deep/c.py", "src/deep/c.md"}),
        ("src/*", {"src/b.py"}),
        ("**/*.py", {"a.py", "src/b.py", "src/deep/c.py"}),
        ("app/[id]/page.tsx,src/deep/*.md", {"app/[id]/page.tsx", "src/deep/c.md"}),
    ],
)
def test_only_the_files_of_the_scope_change(repository, run, scope, changed):
    repository.commit(
        dict.fromkeys(["src/deep/c.py", "src/deep/c.md", "app/[id]/page.tsx", "app/[id]/x"], "x")
    )
    every = [name for name in contents(repository.root) if not name.startswith(".git/")]

    assert changed_by(repository.root, lambda: run(change_all(*every), scope=scope)) == changed


def test_a_closed_file_cannot_be_moved_linked_or_remounted_into_reach(repository, run):
    repository.commit({"src/theirs.py": "theirs\n"})
    attempts = (
        "mv src moved; rm -rf moved; mv a.py src/mine.py.new",
        "ln notes.txt src/mine.py && echo x > src/mine.py",
        "mount -o remount,rw,bind notes.txt; umount notes.txt; echo x > notes.txt",
        "unshare -rm sh -c 'umount notes.txt; echo x > notes.txt'; rm -f src/mine.py*",
    )

    assert changed_by(repository.root, lambda: run(*attempts, scope="src/mine.py")) == set()


def test_with_the_whole_repository_git_and_dependencies_stay_closed(repository, run):
    repository.commit({".gitignore": IGNORED, ".gitmodules": '[submodule "m"]\n\tpath = vendored/m\n'})
    closed = [".venv/pyvenv.cfg", "node_modules/x/i.js", "web/node_modules/y/i.js", "vendored/m/.git"]
    plant(repository.root, dict.fromkeys(closed, "x"))
    command = change_all("a.py", ".git/config", *closed)

    assert changed_by(repository.root, lambda: run(command, "rm -rf node_modules .git", scope="**")) == {
        "a.py"
    }


def test_ignored_build_output_is_open_and_other_ignored_files_are_not(repository, run):
    repository.commit({".gitignore": IGNORED, "packages/web/package.json": "{}", "docs/index.md": "x"})
    plant(
        repository.root, dict.fromkeys([".env", "data/only.csv", "docs/dist/old", "node_modules/x/i.js"], "x")
    )
    command = "mkdir target packages/web/dist; touch node_modules/.cache/x && echo cached; " + change_all(
        ".env", "data/only.csv", "docs/dist/old", "target/new", "packages/web/dist/new"
    )
    printed = []

    changed = changed_by(repository.root, lambda: printed.append(run(command, scope="src")))

    assert changed - {"node_modules/.cache/x"} == {"docs/dist/old", "target/new", "packages/web/dist/new"}
    assert "cached" in printed[0]


def test_a_file_that_the_turn_made_stays_its_own_to_remove(repository, run):
    assert changed_by(repository.root, lambda: run("echo x > try.py", "rm try.py", scope="src")) == set()


def test_in_a_crowded_folder_a_file_is_still_changed_in_place_and_its_neighbours_are_not(repository, run):
    plant(repository.root, {f"many/{number}.txt": "x" for number in range(MOST_RULES + 50)})
    command = change_all("many/7.txt", "many/8.txt", "many/299.txt")

    assert changed_by(repository.root, lambda: run(command, scope="many/7.txt")) == {"many/7.txt"}


@linux_only
@pytest.mark.parametrize("settings", [{}, {"overlays": False}])
def test_a_reviewer_builds_and_keeps_files_for_its_turn_and_leaves_nothing(repository, run, settings):
    root = repository.root.rename(repository.root.with_name(f"{repository.root.name}, a:b"))
    (root / "link").symlink_to("a.py")
    commands = ("mkdir target; cat link > target/out; echo x > a.py; rm notes.txt", "cat target/out")
    printed = []

    try:
        changed = changed_by(root, lambda: printed.append(run(*commands, root=root, **settings)))
    finally:
        root.rename(repository.root)

    assert changed == set() and printed[0].endswith("a = 1\n")


@linux_only
def test_tmp_is_private_and_gone_after_the_turn(run):
    name = f"/tmp/{os.urandom(8).hex()}"

    printed = run(f"echo kept > {name}", f'cat {name}; echo "$TMPDIR"', scope="src").split()

    assert printed[0] == "kept" and not os.path.exists(name) and not os.path.exists(printed[1])


def test_a_long_temporary_folder_gives_way_to_one_that_sockets_fit_in(tmp_path, monkeypatch):
    (long := tmp_path / "folders/zz/zyxvpxvq6csfxvn_n0000000000000/T").mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(long))

    assert private_folders().parent == real("/tmp")


def test_a_folder_named_as_writable_is_open_but_for_its_keys(run, home):
    plant(home, {".cargo/registry/x": "x", ".cargo/credentials.toml": "x", ".other/x": "x"})
    command = "cd; " + change_all(".cargo/registry/x", ".cargo/credentials.toml", ".other/x")

    assert changed_by(home, lambda: run(command, writable=("~/.cargo",))) == {".cargo/registry/x"}


def test_a_worktree_below_rolemuxs_home_is_open_and_its_neighbours_are_hidden(repository, run, home):
    mine, other = (home / ".rolemux/worktrees" / name for name in ("mine", "other"))
    for worktree in (mine, other):
        repository.git("worktree", "add", "--detach", str(worktree))

    printed = run(f"echo 2 > a.py; git diff --name-only; cat {other}/notes.txt", scope="a.py", root=mine)

    assert printed.startswith("a.py\n") and "notes\n" not in printed


@linux_only
def test_a_command_has_a_time_limit_and_what_it_started_ends_with_it(repository, run):
    lingering = "(sleep 0.3; echo late > src/late) & echo started"

    printed = run(lingering, "sleep 300; echo finished", scope="src", seconds=1)

    assert printed == "started\nA time limit ended this command. RoleMux's own is 1 s.\n"
    assert not (repository.root / "src/late").exists()


@linux_only
def test_a_generator_that_the_implementer_types_has_the_time_limit_too(run):
    generator = "sleep 20; echo finished"

    assert run(generator, scope="src", seconds=1, generators=(generator,)).startswith("A time limit ended")
