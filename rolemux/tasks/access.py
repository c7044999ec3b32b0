"""Asking a person to open a host, a port or a path to a repository's confined commands."""

import re
from collections.abc import Iterable

from rolemux.tasks.needs import Needs
from rolemux.tasks.task import Asking, Task
from rolemux.text import listed

# The command chose these names, so only a plain one is offered. A `*` would grant more than it says.
_PLAIN_HOST = re.compile(r"([a-z0-9_][a-z0-9_.-]{0,252}|\[[0-9a-f:]+\])(:\d{1,5})?")
_MOST_HOSTS = 20
KEPT_FROM = "The sandbox kept it from reaching"
NOT_GRANTED = "Not granted, whatever the answer says: "


def offerable(hosts: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(_PLAIN_HOST.fullmatch, hosts))[:_MOST_HOSTS]


def asked_for_hosts(failure: str, refused: Iterable[str]) -> Asking | None:
    """The question that follows a command's `failure`, if the sandbox had refused it any host."""
    if not (hosts := offerable(refused)):
        return None
    question = f"{failure} {KEPT_FROM} {listed(hosts, _MOST_HOSTS)}. Allow that?"
    return Asking(question, Needs(hosts=hosts))


def was_declined(task: Task, name: str) -> bool:
    """Whether the person was asked for this entry of `Needs.access`, and answered without granting it."""
    for note in task.guidance:
        withheld = note.text.removeprefix(NOT_GRANTED).removesuffix(".").split(", ")
        if note.text.startswith(NOT_GRANTED) and name in withheld:
            return True
    return False
