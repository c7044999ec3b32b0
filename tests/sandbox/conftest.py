import threading

import pytest
from msgspec.structs import replace

from rolemux.process.shell import run_shell
from rolemux.sandbox.shell import Shell
from rolemux.tasks.scope import Scope
from tests.sandbox.world import working_sandbox


@pytest.fixture
def run(repository, tmp_path):
    """Runs commands as one turn would, and returns all that they printed."""

    def run(*commands, scope=None, root=repository.root, provider="", own_commands=(), **settings):
        sandbox, scope = replace(working_sandbox(), **settings), scope and Scope(tuple(scope.split(",")))
        (scratch := tmp_path / "scratch").mkdir(exist_ok=True)
        shell = Shell.of(sandbox, root, scope, scratch, provider=provider, own_commands=own_commands)
        printed = ""
        with shell.opened():
            for command in commands:
                if callable(command):
                    command()
                    continue
                line, stop = shell.line_for(command), threading.Event()
                printed += run_shell(line, cwd=root, timeout=60, stop=stop, scratch=scratch).output
        return printed

    return run
