"""Opens a testbed: a scratch tree with the project's dependencies, and a sandbox to run its tests in."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from rolemux.engine.confinement import is_somebody_elses, sandbox_for_commands, tree_with_the_downloads
from rolemux.engine.trials import trial
from rolemux.errors import RoleMuxError
from rolemux.evidence.probing import reports_folder
from rolemux.evidence.testbed import Testbed
from rolemux.process.child import Stopped
from rolemux.process.folders import make_folder
from rolemux.process.locks import FileLock
from rolemux.process.shell import ShellResult
from rolemux.sandbox.policy import CommandKind, real, remove
from rolemux.sandbox.shell import run_confined
from rolemux.tasks.roles import Settings
from rolemux.tasks.task import QuickKind, ReviewKind, Task
from rolemux.tasks.unread_plans import must_be_confined
from rolemux.workspace.privacy import command_to_run
from rolemux.workspace.workspace import Workspace, timestamp


@contextmanager
def open_testbed(
    workspace: Workspace, task: Task, commit: str | None, stop: threading.Event
) -> Iterator[Testbed]:
    """It is set up at `commit`. For the holder of the task's claim. Raises NO_SANDBOX or SetUpFailed."""
    workspace.confinement().require_sandbox("A test")
    is_foreign = is_somebody_elses(workspace, task)
    generators = [command_to_run(workspace, task.id, each) for each in task.checks.generators]
    # Not in the git folder, since a Python in a task's tree imports nothing from within the checkout.
    with trial(workspace.checkout, task, commit) as inside, TemporaryDirectory(prefix="rolemux-") as folder:
        scratch = real(folder)
        make_folder(reports_folder(scratch))
        general = sandbox_for_commands(inside, task)
        assert general
        if not general.confines and any(must_be_confined(task, command) for command in task.all_checks):
            message = "The checks of a plan that nobody read may run only in the sandbox."
            raise RoleMuxError("NO_SANDBOX", message)
        sandbox = replace(
            general,
            seconds=0,
            home_of=tree_with_the_downloads(inside, task),
            writable=(*general.writable, str(reports_folder(scratch))),
        )

        def confined(kind: CommandKind, command: str, seconds: float) -> ShellResult:
            root, kind = inside.repo.root, "reader" if is_foreign else kind
            done = run_confined(
                sandbox, kind, command, root=root, scratch=scratch, timeout=seconds, stop=stop
            )
            if stop.is_set():
                raise Stopped
            return done

        yield Testbed(inside, scratch, confined, generators)


@contextmanager
def standing_in_for_a_task(workspace: Workspace, purpose: str, *, is_own: bool = True) -> Iterator[Task]:
    """A task that is never stored, to own the testbed for commits that belong to none.

    Commands with one `purpose` take turns, so each clears away the tree that a killed one has left. Unless
    the code `is_own`, nothing is borrowed for it, and it runs with a reviewer's rights.
    """
    task = Task(
        id=f"rolemux.{purpose}",  # A real id holds no dot.
        kind=QuickKind() if is_own else ReviewKind(),
        phase="code_review",
        text="",
        created_at=timestamp(),
        home=os.urandom(8).hex(),
        settings=Settings(check_timeout_seconds=workspace.config.values.check_timeout_seconds),
    )
    with FileLock(workspace.repo.local_dir / f"{purpose}.lock"):
        try:
            yield task
        finally:
            remove(workspace.folder(task.id))
