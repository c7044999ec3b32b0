"""Asking a person to open a host, a port or a path to a repository's confined commands."""

import re
from collections.abc import Iterable

from rolemux.tasks.needs import Needs
from rolemux.tasks.task import Asking, Task
from rolemux.text import listed

# The command chose these names, so only a plain one is offered. A `*` would grant more than it says.
_PLAIN_HOST = re.compile(r"([a-z0-9_][a-z0-9_.-]{0,252}|\[[0-9a-f:]+\])(:\d{1,5})?")
DOCKERS_PORTS = (2375, 2376)
# At these a cloud machine hands out its keys.
_WITH_KEYS = re.compile(r"169\.254\.|\[fd00:ec2:|metadata(\.google\.internal)?(:|$)")
_MOST_HOSTS = 20
KEPT_FROM = "The sandbox kept it from reaching"
NOT_GRANTED = "Not granted, whatever the answer says: "


def offerable(hosts: Iterable[str]) -> tuple[str, ...]:
    """Without those that are a key or a socket by another name."""
    dockers = tuple(f":{port}" for port in DOCKERS_PORTS)
    plain = filter(_PLAIN_HOST.fullmatch, hosts)
    return tuple(host for host in plain if not (_WITH_KEYS.match(host) or host.endswith(dockers)))[
        :_MOST_HOSTS
    ]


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
