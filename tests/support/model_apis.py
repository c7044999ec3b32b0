"""Points the model APIs at the scripted model."""

import json

from rolemux.config.schema import ProviderSettings
from rolemux.providers.api.endpoint import VENDORS
from rolemux.providers.registry import MODEL_APIS
from tests.providers.harness import Harness
from tests.support.model_server import Verbatim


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


def streamed(*deltas, usage_in_each=0):
    """A Chat Completions stream of these deltas, whose chunks may each report the tokens so far."""
    events = []
    for number, delta in enumerate([*deltas, {}], 1):
        choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
        chunk = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": Harness.model}
        if usage_in_each:
            counts = {"prompt_tokens": usage_in_each, "completion_tokens": number}
            chunk["usage"] = counts | {"total_tokens": usage_in_each + number}
        events.append(json.dumps(chunk | {"choices": [choice]}))
    return Verbatim("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]))
