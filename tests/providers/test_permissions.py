import pytest

from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn
from rolemux.tasks.roles import Profile
from rolemux.tasks.scope import Scope
from tests.sandbox.world import plant


@pytest.fixture
def permissions(repository, tmp_path):
    root = repository.root.resolve()
    plant(root, {"docs/e.md": ""})
    (root / "src/link").symlink_to("../docs")
    (root / "src/dangling").symlink_to("../docs/new.md")
    places = {"root": root, "scratch": tmp_path, "transcripts": tmp_path}
    scope = Scope(("src", "lib/**/*.py"))
    turn = Turn(profile=Profile("any", "any"), instructions="", prompt="", write_scope=scope, **places)
    permissions = Permissions.of(turn)
    with permissions.opened():
        yield permissions


@pytest.mark.parametrize("path", ["src/new/x.py", "{root}/src/a.py", "docs/../src/a.py", "lib/x.py"])
def test_a_write_inside_the_scope_is_allowed(permissions, path):
    assert permissions.prepare_write([path.format(root=permissions.root)]) is None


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
    assert "is outside the" in permissions.prepare_write(["src/a.py", path])


@pytest.mark.parametrize("pattern", ["../*", "/etc/*", "~/*", "{a,/etc}/*", "src/../../*"])
def test_a_pattern_cannot_list_names_outside_the_repository(permissions, pattern):
    assert permissions.refusal_to_list("", pattern) and not permissions.refusal_to_list("", "**/*.{py,md}")
