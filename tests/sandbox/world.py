"""A sandbox for tests, and the things that it must keep a command from."""

import json
import os
import socket
from contextlib import contextmanager

import pytest

from rolemux.process.worktree_mark import linked_git_dir, mark_file
from rolemux.sandbox.self_test import Unavailable, tested_sandbox

KEY = "planted-key-7f3a9c1e5b2d"


def working_sandbox():
    """Skips the test on a machine that has none. In CI that is a failure."""
    found = tested_sandbox()
    if isinstance(found, Unavailable):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No sandbox: {found.problem}. {found.remedy}")
    return found


def plant(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def plant_programs(folder, scripts):
    plant(folder, {name: f"#!/bin/sh\n{script}\n" for name, script in scripts.items()})
    for name in scripts:
        (folder / name).chmod(0o755)


def task_tree(repository, folder):
    """A worktree that is marked as a task's."""
    repository.git("worktree", "add", "-b", folder.name, str(folder))
    mark = mark_file(linked_git_dir(folder))
    plant(mark.parent, {mark.name: json.dumps({"name": folder.name, "checkout": str(repository.root)})})
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


class Listener:
    def __init__(self, server):
        self.server, self.address = server, server.getsockname()
        server.setblocking(False)

    @property
    def was_reached(self):
        try:
            self.server.accept()[0].close()
        except BlockingIOError:
            return False
        return True


@contextmanager
def listening(path=None):
    """On loopback, or on a Unix socket at `path`."""
    address, family = (str(path), socket.AF_UNIX) if path else (("127.0.0.1", 0), socket.AF_INET)
    with socket.create_server(address, family=family) as server:
        yield Listener(server)
