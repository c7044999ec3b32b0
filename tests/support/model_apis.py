"""Points the model APIs at the scripted model."""

from rolemux.config.schema import ProviderSettings
from rolemux.providers.api.endpoint import VENDORS
from rolemux.providers.registry import MODEL_APIS
from tests.providers.harness import Harness
from tests.support.model_server import Call


def key_of(name):
    return f"dummy-{name}-key"


def use_api_keys(monkeypatch):
    for name in MODEL_APIS:
        for variable in VENDORS[name].key_variables[:1]:
            monkeypatch.setenv(variable, key_of(name))


class ApiHarness(Harness):
    def prepare(self, monkeypatch):
        use_api_keys(monkeypatch)

    def settings(self):
        return ProviderSettings(base_url=self.server.url)

    def running(self, command):
        return [Call("run_check", {"command": command})]
