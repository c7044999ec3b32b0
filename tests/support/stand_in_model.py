"""What the stand-in agents share: a saved conversation with the scripted model at $STAND_IN_MODEL_URL."""

import json
import os
import subprocess
import uuid
from http.client import HTTPConnection
from pathlib import Path


class ModelError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class Conversation:
    def __init__(self, known=None):
        """Starts a new one, with an id of its own, when `known` was never saved."""
        folder = Path.home() / "stand-in-sessions"
        folder.mkdir(exist_ok=True)
        self.id = known if known and (folder / known).exists() else str(uuid.uuid4())
        self._file = folder / self.id
        self.messages = json.loads(self._file.read_text()) if self._file.exists() else []

    def add(self, role, content):
        self.messages.append({"role": role, "content": content})
        self._file.write_text(json.dumps(self.messages))

    def ask(self, model, **options):
        """The model's text, its tool calls as (name, arguments), and the whole response."""
        tools = [{"function": {"name": name}} for name in ("write_file", "bash")]
        body = {"model": model, "messages": self.messages, "tools": tools, **options}
        connection = HTTPConnection(os.environ["STAND_IN_MODEL_URL"].removeprefix("http://"))
        connection.request("POST", "/v1/chat/completions", json.dumps(body))
        answer = connection.getresponse()
        response = json.load(answer)
        if answer.status != 200:
            raise ModelError(answer.status, response["error"]["message"])
        message = response["choices"][0]["message"]
        self.add("assistant", message["content"] or "")
        calls = [call["function"] for call in message.get("tool_calls", [])]
        return message["content"], [(call["name"], json.loads(call["arguments"])) for call in calls], response


def write_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return "Written."


def run_command(command, folder=None):
    done = subprocess.run(
        command, shell=True, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return done.stdout + done.stderr


def has_quirk(name):
    return name in os.environ.get("STAND_IN_QUIRKS", "").split()
