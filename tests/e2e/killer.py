"""Runs commands as forks of this process, and kills them at seeded random points.

A fork has imported RoleMux already, so no kill is spent on Python's start-up. A point is a count of the
command's file, lock and process operations, plus a few milliseconds. That puts the kills where the work is
on a machine of any speed, and lets some land inside libgit2 or a git command.
"""

import gc
import itertools
import os
import pkgutil
import signal
import sys
import time
import traceback
from collections import Counter
from importlib import import_module

from rolemux.cli import invoke
from tests.e2e.driving import Installed
from tests.support.project import Result
from tests.support.waiting import PATIENCE_SECONDS

_OPERATIONS = {"subprocess.Popen", "fcntl.flock", "os.rename", "os.remove"}
_LONGEST_DELAY_SECONDS = 0.015
# A longer command is a series of steps, and goes on from where it was killed.
_MOST_OPERATIONS_BEFORE_A_KILL = 300
_FIRST_GUESS = 120
_longest = {}
"""For each command, the most operations that it has taken. Its points are drawn from that range."""


def preload():
    for room in ("commands", "engine", "providers.claude", "race", "sandbox", "process", "prompts"):
        package = import_module(f"rolemux.{room}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if room != "commands" or module.name.rpartition(".")[2] not in ("completion", "init"):
                import_module(module.name)
    gc.freeze()  # Or each fork's collector would copy every page.


class Killer(Installed):
    def __init__(self, root, chance, number):
        super().__init__(root)
        self.chance, self.signal = chance, number
        self.kills_left = 0
        self.landed = Counter()

    def processes(self):
        """Also those in the task's worktree, which lies beside the checkout."""
        return Installed(self.root.parent).processes()

    def rolemux(self, *arguments):
        """The command's result, or None if it was killed before it ended."""
        span = min(_longest.get(arguments[0], _FIRST_GUESS), _MOST_OPERATIONS_BEFORE_A_KILL)
        point = self.chance.randrange(span) if self.kills_left else -1
        delay = self.chance.uniform(0, _LONGEST_DELAY_SECONDS)
        kill = self.chance.choice([os.kill, os.killpg])
        stdout, stderr, count = (self.root.parent / name for name in ("stdout", "stderr", "count"))
        stdout.write_text("")
        reached, tell = os.pipe()
        if not (pid := os.fork()):
            self._be_the_command([*arguments, "--json"], point, tell, stdout, stderr, count)
        os.close(tell)
        if os.read(reached, 1):
            time.sleep(delay)
            kill(pid, self.signal)
        os.close(reached)
        exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        stopped_politely = self.signal != signal.SIGKILL and '"code":"INTERRUPTED"' in stdout.read_text()
        if exit_code == -self.signal or stopped_politely:
            self.kills_left -= 1
            return None
        assert stdout.read_text(), f"{arguments} ended with {exit_code}: {stderr.read_text()}"
        if count.exists() and count.read_text():
            _longest[arguments[0]] = max(int(count.read_text()), _longest.get(arguments[0], 1))
            count.unlink()
        return Result(exit_code, stdout.read_text())

    def _be_the_command(self, arguments, point, tell, stdout, stderr, count_file):
        counted = itertools.count()

        def count(event, _):
            if event in _OPERATIONS and next(counted) == point:
                os.write(tell, b"!")

        try:
            os.setsid()
            signal.alarm(int(10 * PATIENCE_SECONDS))  # A command that hangs must fail the run, not stall it.
            # A shell starts a background job with SIGINT ignored.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            os.chdir(self.root)
            with stdout.open("w", buffering=1) as sys.stdout, stderr.open("w", buffering=1) as sys.stderr:
                sys.addaudithook(count)
                try:
                    exit_code = invoke(arguments)
                    signal.signal(signal.SIGINT, signal.SIG_DFL)
                    count_file.write_text(str(next(counted)))
                    os._exit(exit_code)
                except Exception:
                    traceback.print_exc()
        finally:
            os._exit(1)

    def until_done(self, kills, *arguments):
        """Repeats a command until it has ended by itself. Returns its result."""
        self.kills_left = kills
        while (result := self.rolemux(*arguments)) is None:
            self.landed[f"`{arguments[0]}`"] += 1
            self.let_the_dust_settle()
        return result

    def let_the_dust_settle(self):
        """After a kill. git leaves its own locks then, and tells a person to remove them."""
        self.wait_until_nothing_runs()
        for lock in (*self.root.glob(".git/*.lock"), *self.root.glob(".git/refs/heads/*.lock")):
            lock.unlink()
        # A person would not be back within the seconds for which RoleMux respects a ref's lock.
        for lock in (self.root / ".git/refs").rglob("*.lock"):
            os.utime(lock, (0, 0))
