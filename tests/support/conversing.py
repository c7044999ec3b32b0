"""A folder outside any repository, with an mrx file whose three roles are scripted models."""

import json
import threading

from rolemux.chat.conversation import Conversation
from rolemux.chat.setup import load_setup
from rolemux.cli import invoke
from tests.support.model_server import Say


class Desk:
    def __init__(self, folder, home, server):
        self.folder, self.server = folder, server
        self.file = home / ".mrx" / "mrx.config.yaml"
        self.database = home / ".mrx" / "sessions.db"
        self.configure()

    def configure(self, extra="session_memory: true", provider="lmstudio", file=None, **settings):
        models = {"reasoner": "thinker", "executor": "writer", "tool_caller": "handyman"}
        shared = {"provider": provider, "baseUrl": self.server.url} | settings
        lines = [f"  {role}: {json.dumps(shared | {'model': model})}" for role, model in models.items()]
        file = file or self.file
        file.parent.mkdir(exist_ok=True)
        file.write_text("\n".join(["models:", *lines, extra, ""]))

    def will(self, model, *steps):
        self.server.script(model, *(Say(step) if isinstance(step, str) else step for step in steps))

    def requests_to(self, model):
        return [request.text for request in self.server.asked(model)]

    def conversation(self, mode=None, session=None):
        return Conversation(load_setup(self.folder), mode, session)

    def send(self, text, mode=None, conversation=None):
        return list((conversation or self.conversation(mode)).send(text, threading.Event()))


class Ran:
    """One command line, run in this process."""

    def __init__(self, capsys, *arguments):
        self.code = invoke(arguments)
        self.out, self.err = capsys.readouterr()

    @property
    def json(self):
        return json.loads(self.out)
