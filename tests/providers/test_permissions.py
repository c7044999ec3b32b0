import pytest

from rolemux.providers.permissions import Permissions
from rolemux.tasks.scope import Scope


@pytest.fixture
def permissions(tmp_path):
    root = tmp_path.resolve()
    for path in (
        "src/a.py",
        "src/old/b.py",
        "lib/pure/c.py",
        "lib/mixed/d.py",
        "lib/mixed/d.txt",
        "docs/e.md",
    ):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    (root / "src/link").symlink_to("../docs")
    (root / "src/dangling").symlink_to("../docs/new.md")
    return Permissions(
        str(root), Scope(("src", "lib/**/*.py", "new/deep/file.py")), ("pytest -q && ruff check",)
    )


@pytest.mark.parametrize("path", ["src/new/x.py", "{root}/src/a.py", "docs/../src/a.py", "lib/x.py"])
def test_a_write_inside_the_scope_is_allowed(permissions, path):
    assert permissions.refusal_to_write([path.format(root=permissions.root)]) is None


@pytest.mark.parametrize(
    "path",
    [
        "docs/e.md",
        "src/../x",
        "src/link/x",
        "src/link/../x",
        "src/dangling",
        "src/.git/config",
        "/src/a.py",
        "~/src",
    ],
)
def test_a_write_that_lands_outside_is_refused(permissions, path):
    assert "outside the scope" in permissions.refusal_to_write(["src/a.py", path])


@pytest.mark.parametrize(
    "command",
    [
        "pytest -q && ruff check",
        "cd {root} && pytest -q && ruff check",
        "mkdir -p new/deep lib/more",
        "mv src/a.py 'src/a (1).py'",
        "mv src/a.py src/old lib/pure",
        "rm -rf src/old lib/pure",
        "rm -- src/link",
    ],
)
def test_checks_and_file_commands_inside_the_scope_may_run(permissions, command):
    assert permissions.refusal_to_run(command.format(root=permissions.root)) is None


@pytest.mark.parametrize(
    "command",
    [
        "",
        "pytest -q && ruff check --fix",
        "cd docs && pytest -q && ruff check",
        "git commit -am x",
        "mkdir docs/new",
        "mkdir src/.git",
        "mv src/a.py docs",
        "mv docs/e.md src",
        "mv src/a.py src/link",
        "mv -t docs src/a.py",
        "mv src/a.py",
        "rm -r lib/mixed",
        "rm -r src/link/",
        "rm -r .",
        "rm src/*",
        "rm src/a.py; ls",
        "rm src/a.py\nls",
        "rm src/a.py > docs/e.md",
        'rm "src/$(ls)"',
        "rm 'src/a.py",
        "rmdir -p src/old",
    ],
)
def test_any_other_command_is_refused(permissions, command):
    assert permissions.refusal_to_run(command)


def test_a_read_only_turn_writes_and_runs_nothing(permissions):
    reader = Permissions(permissions.root, None, ("true",))

    assert "read-only" in reader.refusal_to_write(["src/a.py"])
    assert "read-only" in reader.refusal_to_run("true")
