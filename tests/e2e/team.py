"""Real providers in their roles, each with a scripted model of its own."""

import json
from pathlib import Path

from rolemux.providers import protocol
from rolemux.providers.registry import MODEL_APIS
from tests.e2e.driving import write_config
from tests.support import model_server
from tests.support.model_apis import use_api_keys
from tests.support.model_server import After, Reply, Write
from tests.support.vendors import use_vendors

# Codex gives apply_patch only to the models of its catalog.
_CODEX_MODELS = {"planner": "gpt-6.3-astra", "implementer": "gpt-6.2-sol", "reviewer": "gpt-5.5"}
TOKENS_PER_REQUEST = model_server.INPUT_TOKENS + model_server.OUTPUT_TOKENS


def _as_step(step):
    """Lets the scripted model give the replies of tests/support/scripted.py."""
    if isinstance(step, After):
        return After(step.action, _as_step(step.step))
    return Reply(json.loads(step.text)) if isinstance(step, protocol.Reply) else step


class Member:
    def __init__(self, server, role, provider):
        self.server, self.provider = server, provider
        self.model = _CODEX_MODELS[role] if provider == "codex" else f"scripted-{role}"

    def will(self, *steps, when=""):
        self.server.script(self.model, *map(_as_step, steps), when=when)

    def write(self, path, text):
        return Write(Path(path), text)

    @property
    def requests(self):
        return [request.text for request in self.server.asked(self.model)]


class Team:
    def __init__(self, server, home, monkeypatch, providers):
        self.server = server
        members = {role: Member(server, role, provider) for role, provider in providers.items()}
        self.planner, self.implementer, self.reviewer = map(members.get, _CODEX_MODELS)
        apis = set(providers.values()).intersection(MODEL_APIS)
        if programs := set(providers.values()) - apis:
            use_vendors(monkeypatch, server, home, *programs)
        if apis:
            use_api_keys(monkeypatch)
        endpoints = "\n".join(f'[providers.{name}]\nbase_url = "{server.url}"' for name in apis)
        write_config({role: (each.provider, each.model) for role, each in members.items()}, endpoints)
