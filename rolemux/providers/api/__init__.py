"""Model APIs, through pydantic-ai. Only `run` imports it, and then only the chosen vendor's part."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from rolemux.config.schema import ProviderSettings
from rolemux.providers.api.endpoint import Endpoint, find_endpoint
from rolemux.providers.briefing import instructions_with_rules
from rolemux.providers.permissions import Permissions, with_refusals
from rolemux.providers.protocol import Auth, Events, Failed, Model, Provider, Turn


class ModelApi:
    copies_sessions = True
    tells_of_summaries = True

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    def run(self, turn: Turn) -> Events:
        if remedy := self.endpoint.key_remedy():
            yield Failed("AUTH_REQUIRED", remedy)
            return
        from rolemux.providers.api.loop import run_turn

        permissions = Permissions.of(turn)
        if turn.tools is None:
            turn = structs.replace(turn, instructions=instructions_with_rules(turn.instructions, permissions))
        with permissions.opened():
            yield from with_refusals(turn.scratch, run_turn(self.endpoint, turn, permissions))

    def remembers(self, session: str, mark: str, transcripts: Path) -> bool:
        with suppress(OSError):
            return mark.encode() in (transcripts / f"{session}.json").read_bytes()
        return False

    def models(self) -> list[Model]:
        from rolemux.providers.api.discovery import list_models

        return list_models(self.endpoint)

    def takes_images(self, model: str) -> bool:
        """Only Ollama can be asked. Another server refuses the request, in its own words."""
        from rolemux.providers.api import ollama

        return self.endpoint.vendor != "ollama" or ollama.takes_images(self.endpoint, model)

    def auth(self) -> Auth:
        from rolemux.providers.api.discovery import probe

        return probe(self.endpoint)


def create(name: str, settings: ProviderSettings) -> Provider:
    return ModelApi(find_endpoint(name, settings, os.environ))
