import pytest

from rolemux.errors import RoleMuxError
from rolemux.providers.codex import hooks
from rolemux.providers.permissions import Permissions
from rolemux.sandbox.policy import Sandbox
from rolemux.sandbox.shell import Shell
from tests.sandbox.world import plant


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.toml", "allow_managed_hooks_only = true"),
        ("requirements.toml", "[features]\nhooks = false"),
        ("managed_config.toml", "features.hooks = false"),
    ],
)
def test_codex_is_not_started_where_an_administrator_has_turned_hooks_off(tmp_path, monkeypatch, name, text):
    monkeypatch.setattr(hooks, "ADMINISTRATORS_FOLDER", tmp_path)
    shell = Shell.of(Sandbox(kind="bubblewrap"), tmp_path, None, tmp_path)
    permissions = Permissions(str(tmp_path), None, shell=shell)
    plant(tmp_path, {name: "[features]\napps = false"})
    assert hooks.guarded(permissions, tmp_path, {}, tmp_path)["features.hooks"]

    plant(tmp_path, {name: text})

    with pytest.raises(RoleMuxError, match=name) as refusal:
        hooks.guarded(permissions, tmp_path, {}, tmp_path)
    assert refusal.value.code == "NO_SANDBOX"
