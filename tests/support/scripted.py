"""An in-process provider that does what a test has scripted for each model."""

import itertools
import json
import threading
from dataclasses import dataclass

from rolemux.providers import protocol as events
from rolemux.tasks.usage import Tokens
from tests.support.waiting import wait_until

TURN_TOKENS = Tokens(input_tokens=80, output_tokens=20)


def reply(value):
    return say(json.dumps(value))


def say(text):
    return events.Reply(text)


def silence():
    return events.Reply("")


def fail(code, message="scripted failure", retry_at=None):
    return events.Failed(code, message, retry_at)


def done(summary="Done.", disputed=None, **story):
    disputes = [{"id": name, "reason": reason} for name, reason in (disputed or {}).items()]
    return reply({"status": "done", "question": None, "summary": summary, "disputed": disputes, **story})


def ask(question, **needs):
    fields = {"status": "needs_input", "question": question, "summary": ""}
    return reply(fields | {"needs": needs} if needs else fields)


def finding(message, severity="major", path="a.py", line=1):
    return {"severity": severity, "path": path, "line": line, "message": message}


def approve(*resolved, minor=None):
    findings = [finding(minor, "minor")] if minor else []
    return reply({"verdict": "approved", "summary": "Fine.", "resolved": resolved, "findings": findings})


def reject(*messages, resolved=()):
    findings = [finding(message) for message in messages]
    return reply(
        {"verdict": "changes_requested", "summary": "No.", "resolved": resolved, "findings": findings}
    )


def unit(name, scope=None, after=(), **packet):
    described = {"objective": f"Build {name}", "instructions": f"Instructions for {name}"}
    return {"id": name, "scope": [scope or f"{name}.py"], "depends_on": after, **described, **packet}


def plan(*units, complexity="medium", summary="The plan.", **more):
    return reply({"status": "ready", "summary": summary, "complexity": complexity, "units": units, **more})


def write(path, text, *, reported=True):
    """With `reported=False` it is a shell command's write, which no event tells of."""

    def step(turn):
        file = turn.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return [events.ModelTurn(), events.ToolCall("Write", path), *([events.FileWritten(path)] * reported)]

    return step


def meanwhile(action):
    """Runs `action()` while the turn is under way, as the person would."""

    def step(turn):
        action()
        return []

    return step


def in_the_tree(action):
    """Runs `action(root)` on the role's own files, as a shell command would."""

    def step(turn):
        action(turn.root)
        return []

    return step


def listen():
    """The turn waits for a person's message, as a provider with a mailbox would be given one."""

    def step(turn):
        return [Heard(wait_until(turn.mailbox.collect))]

    return step


@dataclass
class Heard:
    text: str


def hang():
    """The turn ends only when RoleMux stops it."""

    def step(turn):
        assert turn.stop.wait(60), "nothing stopped the turn"
        return []

    return step


@dataclass
class Request:
    turn: events.Turn
    session: str
    history: str

    @property
    def prompt(self):
        return self.turn.prompt


class Actor:
    """One model. A turn takes scripted steps until one of them is a reply or a failure."""

    def __init__(self, name, sessions):
        self.name = name
        self.requests = []
        self.reports_cumulatively = False
        self._sessions = sessions
        self._scripts = []
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    def will(self, *steps, when=""):
        """`when` keeps these steps for a session that has been sent that text."""
        self._scripts.append((when, list(steps)))

    @property
    def last_request(self):
        return self.requests[-1]

    def requests_about(self, text):
        return [request for request in self.requests if text in request.history]

    def run(self, turn):
        if turn.session and turn.session not in self._sessions:
            yield events.Failed("SESSION_LOST", "No such session.")
            return
        session = turn.session or f"{self.name}-{next(self._numbers)}"
        prompts = self._sessions.setdefault(session, [])
        if turn.is_on_a_copy:
            prompts = list(prompts)
        prompts.append(turn.prompt)
        request = Request(turn, session, "\n".join(prompts))
        self.requests.append(request)
        yield events.SessionKnown(session)
        while not turn.stop.is_set():
            step = self._next_step(request)
            if isinstance(step, events.Reply):
                yield from (events.ModelTurn(), step, self._usage(len(prompts)))
                return
            for event in step(turn) if callable(step) else [step]:
                if isinstance(event, Heard):
                    prompts[-1] += f"\n{event.text}"
                    request.history += f"\n{event.text}"
                else:
                    yield event
            if isinstance(step, events.Failed):
                return

    def _next_step(self, request):
        with self._lock:
            for when, steps in self._scripts:
                if steps and when in request.history:
                    return steps.pop(0)
        raise AssertionError(f"{self.name} has no step left for:\n{request.prompt}")

    def _usage(self, turns):
        if not self.reports_cumulatively:
            return events.UsageReport(TURN_TOKENS)
        return events.UsageReport(sum([TURN_TOKENS] * turns, Tokens()), cumulative=True)


class ScriptedProvider:
    """Stands in for every provider; the profile's model names the actor."""

    def __init__(self):
        self.sessions = {}
        self.blind_models = set()
        self.copies_sessions = self.tells_of_summaries = True
        self._actors = {}

    def actor(self, model):
        return self._actors.setdefault(model, Actor(model, self.sessions))

    @property
    def request_count(self):
        return sum(len(actor.requests) for actor in self._actors.values())

    def models(self):
        return []

    def remembers(self, session, mark, transcripts):
        return mark in "\n".join(self.sessions.get(session, ()))

    def takes_images(self, model):
        return model not in self.blind_models

    def run(self, turn):
        return self.actor(turn.profile.model).run(turn)
