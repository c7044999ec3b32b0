"""Asking a person to open a host, a port or a path to a repository's confined commands."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from rolemux.tasks.needs import Needs
from rolemux.tasks.task import Asking, Task
from rolemux.text import listed

# The command chose these names, so only a plain one is offered. A `*` would grant more than it says.
_PLAIN_HOST = re.compile(r"([a-z0-9_][a-z0-9_.-]{0,252}|\[[0-9a-f:]+\])(:\d{1,5})?")
_MOST_HOSTS = 20


def offerable(hosts: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(_PLAIN_HOST.fullmatch, hosts))[:_MOST_HOSTS]


def asked_for_hosts(failure: str, refused: Iterable[str]) -> Asking | None:
    """The question that follows a command's `failure`, if the sandbox had refused it any host."""
    if not (hosts := offerable(refused)):
        return None
    question = f"{failure} The sandbox kept it from reaching {listed(hosts, _MOST_HOSTS)}. Allow that?"
    return Asking(question, Needs(hosts=hosts))


def with_question(task: Task, question: Asking) -> Task:
    """RoleMux's own question about a failed command, of which the implementer has yet to hear."""
    return replace(task, state=question)


def was_asked(task: Task, name: str) -> bool:
    """Whether the person has already answered a question of RoleMux's that named this."""
    return any(name in each.question for each in task.guidance if each.kind == "answer")
