import threading

import pytest
from msgspec.structs import replace

from rolemux.process.shell import run_shell
from rolemux.sandbox.shell import Shell, run_confined
from rolemux.tasks.scope import Scope
from tests.sandbox.world import task_tree, working_sandbox


@pytest.fixture
def run(repository, tmp_path):
    """Runs commands as one turn would, and returns all that they printed."""

    def run(*commands, scope=None, root=repository.root, provider="", generators=(), **settings):
        sandbox, scope = replace(working_sandbox(), **settings), scope and Scope(tuple(scope.split(",")))
        (scratch := tmp_path / "scratch").mkdir(exist_ok=True)
        shell = Shell.of(sandbox, root, scope, scratch, provider=provider, generators=generators)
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


@pytest.fixture
def tree(repository, home):
    repository.commit({".gitignore": ".env\n*.log\ndata/\nnode_modules/\n.venv/\n"})
    return task_tree(repository, home / ".rolemux/worktrees/project/task")


@pytest.fixture
def confined(tree, tmp_path):
    """Runs one command of any kind in a task's tree."""

    def confined(kind, command, /, root=tree, **settings):
        (scratch := tmp_path / "command").mkdir(exist_ok=True)
        sandbox, stop = replace(working_sandbox(), **settings), threading.Event()
        return run_confined(sandbox, kind, command, root=root, scratch=scratch, timeout=60, stop=stop)

    return confined
