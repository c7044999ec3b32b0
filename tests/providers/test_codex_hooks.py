import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.providers.codex import launch
from rolemux.providers.registry import create_provider
from rolemux.sandbox.policy import Sandbox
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
    monkeypatch.setattr(launch, "ADMINISTRATORS_FOLDER", tmp_path)
    codex, sandbox = create_provider("codex", ProviderSettings()), Sandbox(kind="bubblewrap")
    plant(tmp_path, {name: "[features]\napps = false"})
    codex.require_confinement(sandbox, "")

    plant(tmp_path, {name: text})

    with pytest.raises(RoleMuxError, match=name) as refusal:
        codex.require_confinement(sandbox, "")
    assert refusal.value.code == "NO_SANDBOX"
