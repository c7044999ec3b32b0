"""Kills the workflow with SIGKILL at seeded random points, and checks that nothing is lost.

Each command is a fork of this process, which has imported RoleMux, so no kill is spent on Python's start-up.
A point is a count of the command's file, lock and process operations, plus a few milliseconds. That puts the
kills where the work is on a machine of any speed, and lets some land inside libgit2 or a git command.
"""

import argparse
import itertools
import json
import os
import random
import shlex
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from importlib import import_module
from pathlib import Path

from rolemux.cli import invoke
from rolemux.workspace.workspace import Workspace
from tests.busy import machine
from tests.e2e.driving import Installed, StandIns
from tests.support.project import Result
from tests.support.waiting import PATIENCE_SECONDS

_PRELOADED = ("cli.run", "cli.quick", "cli.plan", "cli.work", "cli.implement", "cli.code", "cli.retry")
_PRELOADED += (
    "cli.approval",
    "cli.commit",
    "cli.rebase",
    "cli.status",
    "config.files",
    "tasks.replies",
    "providers.claude",
    "process.reaper",
)
_OPERATIONS = {"subprocess.Popen", "fcntl.flock", "os.rename", "os.remove"}
# A review with its fix takes up to 100 of them, so a kill can land anywhere in the longest step.
_MOST_OPERATIONS_BEFORE_A_KILL = 110
_LONGEST_DELAY_SECONDS = 0.015
_MOST_COMMANDS = 1000
KINDS = tuple(itertools.product(("quick", "planned"), ("steps", "run")))
KINDS += (("quick", "run", "worktree"), ("planned", "steps", "worktree"))


class Killer(Installed):
    def __init__(self, root, chance, kills, number):
        super().__init__(root)
        self.chance, self.kills_left, self.signal, self.landed = chance, kills, number, Counter()

    def processes(self):
        """Also those in the task's worktree, which lies beside the checkout."""
        return Installed(self.root.parent).processes()

    def rolemux(self, *arguments):
        """The command's result, or None if it was killed before it ended."""
        point = self.chance.randrange(_MOST_OPERATIONS_BEFORE_A_KILL) if self.kills_left else -1
        delay = self.chance.uniform(0, _LONGEST_DELAY_SECONDS)
        kill = self.chance.choice([os.kill, os.killpg])
        stdout, stderr = self.root.parent / "stdout", self.root.parent / "stderr"
        reached, tell = os.pipe()
        if not (pid := os.fork()):
            self._be_the_command([*arguments, "--json"], point, tell, stdout, stderr)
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
        return Result(exit_code, stdout.read_text())

    def _be_the_command(self, arguments, point, tell, stdout, stderr):
        counted = itertools.count()

        def count(event, _):
            if event in _OPERATIONS and next(counted) == point:
                os.write(tell, b"!")

        try:
            os.setsid()
            signal.alarm(int(PATIENCE_SECONDS))  # A command that hangs must fail the run, not stall it.
            # A shell starts a background job with SIGINT ignored.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            os.chdir(self.root)
            with stdout.open("w", buffering=1) as sys.stdout, stderr.open("w", buffering=1) as sys.stderr:
                sys.addaudithook(count)
                try:
                    os._exit(invoke(arguments))
                except Exception:
                    traceback.print_exc()
        finally:
            os._exit(1)


class Trial:
    """One task in a repository of its own, from its first command to `completed`."""

    options = ()

    def __init__(self, folder, kind, *killing):
        self.path, self.pace, *_ = kind
        (folder / "repo").mkdir(parents=True)
        self.agents = StandIns(folder / "agents")
        self.project = project = Killer(folder / "repo", *killing)
        project.git("init", "-q")
        project.commit({"job.py": "job = 1\n", "notes.txt": "notes\n", "staged.txt": "staged\n"})
        project.write("staged.txt", "the user's staged edit\n")
        project.git("add", "staged.txt")
        project.write("job.py", "job = 1\n# the user's own edit\n")
        self.untouched = project.users_state()
        self.recorded = {}  # Each verdict seen in the record, and how many requests had been made by then.

    def run(self):
        result = None
        for _ in range(_MOST_COMMANDS):
            result = result or self._reopened()
            if result and result.phase == "completed":
                return self._check_the_end()
            result = self.project.rolemux(*self._next_command(result))
            assert result is None or result.exit_code == 0 or result.status == "approval_required", result
            self._check_nothing_is_lost()
            if result is None:
                self.project.landed[self._what_was_open()] += 1
        raise AssertionError(f"the task makes no headway: {result}")

    def _reopened(self):
        if not self._tasks():
            return None
        # A child that the killed command was just starting holds its locks for an instant.
        self.project.look("wait", "job", "--timeout", PATIENCE_SECONDS)
        status = self.project.look("status", "job")
        assert status.exit_code == 0 and status.status != "in_flight", status
        assert status.status != "failed" or status.failure["code"] == "INTERRUPTED", status
        return status

    def _next_command(self, result):
        if result is None:
            scope = ["--scope", "job.py"] if self.path == "quick" else []
            check = ["--check", "sleep 600 & sleep 0.01; grep -q draft job.py"] if scope else []
            steps = ["quick" if scope else "plan", "start", "--task"]
            start = ["run"] if self.pace == "run" else steps
            return [*start, "Build job", "--id", "job", *scope, *check, *self.options]
        if result.next_action == "approval_respond":
            return self.project.approval_of(result)
        assert result.next_command, result
        # After a kill, either the step that the status names or `resume` has to do.
        if self.pace == "run" and (result.status != "failed" or self.project.chance.random() < 0.5):
            return ["resume", "job"]
        return shlex.split(result.next_command)[1:-1]

    def _tasks(self):
        store = Workspace(self.project.root).tasks
        return [store.load(task_id) for task_id in store.ids()]

    def _what_was_open(self):
        if any((self.project.root / ".git/refs").rglob("*.lock")):
            return "a ref's lock"
        running = [task for task in self._tasks() if task.is_running]
        turns = [role for task in running for role in task.open_turns]
        between = "an operation, outside its turns" if running else "no operation"
        return f"a turn of the {turns[0].replace('_', ' ')}" if turns else between

    def _check_nothing_is_lost(self):
        stored = [
            each.summary
            for task in self._tasks()
            for each in (*task.verdicts, *task.pending_reviews.values())
        ]
        asked = [entry["subject"] for entry in self.agents.logged("asked")]
        self.recorded = dict.fromkeys(stored, len(asked)) | self.recorded
        assert sorted(stored) == sorted(self.recorded), f"a verdict was lost: {self.recorded}, {stored}"
        for summary, requests in self.recorded.items():
            assert summary.rpartition(" (")[0] not in asked[requests:], f"asked for again: {summary}"
        for entry in self.agents.logged("wrote"):
            assert entry["line"] in self._written(entry["path"]), f"a write was lost: {entry}"

    def _written(self, path):
        return self.project.read(path)

    def _check_the_end(self):
        project, tasks = self.project, self._tasks()
        for task in tasks:
            expected = ["approved"] if task.kind == "integration" else ["changes_requested", "approved"]
            assert [each.verdict for each in task.verdicts] == expected, task
            assert not task.out_of_scope, task
        files = ["job.py"] if self.path == "quick" else ["job_last.py", "job_left.py", "job_right.py"]
        changed = [line for line in project.look("diff", "job").diff.splitlines() if line[1:2] == "#"]
        approved = [line for line in changed if not line.startswith(" ")]
        assert approved == [f"+# {stage} of {file}" for file in files for stage in ("draft", "fix")], changed
        counted = project.look("usage", "job").totals["requests"]
        assert counted >= len(self.agents.logged("asked")), "a request is missing from the usage"
        assert not self.agents.logged("overlapped"), "two processes shared one session"
        assert project.users_state() == self.untouched
        self._check_the_persons_files()
        project.git("fsck", "--strict")
        project.wait_until_nothing_runs()

    def _check_the_persons_files(self):
        assert self.project.read("job.py").startswith("job = 1\n# the user's own edit\n")


class WorktreeTrial(Trial):
    """The same in a worktree, signed. It is then deleted, rebased, and landed on a branch that has moved."""

    options = ("--worktree",)

    def __init__(self, folder, kind, chance, kills, number):
        super().__init__(folder, kind, chance, kills - kills // 2, number)
        self.kills_for_the_landing = kills // 2
        self.project.git("restore", "job.py")
        self.project.git("reset", "-q")
        self.project.commit({".gitignore": "ready\n", "job.py": "one\ntwo\nthree\nfour\nfive\njob = 1\n"})
        self.project.write("job.py", self.project.read("job.py").replace("one", "the user's own edit"))
        self.project.write("staged.txt", "staged again\n")
        self.project.git("add", "staged.txt")
        self.untouched = self.project.users_state()
        with (Path.home() / ".rolemux/config.toml").open("a") as config:
            config.write(f"[worktree]\nsetup = ['touch ready']\nroot = '{folder}/trees'\n")
        self.signers = self.project.sign_approvals(folder)

    def _written(self, path):
        return Path(self.project.look("status", "job").worktree, path).read_text()

    def _check_the_persons_files(self):
        assert self.project.read("job.py").startswith("the user's own edit\n")

    def _check_the_end(self):
        super()._check_the_end()
        project, asked = self.project, len(self.agents.logged("asked"))
        if project.chance.random() < 0.5:
            shutil.rmtree(project.look("status", "job").worktree)
        self._commit_beside("job.py", project.git("show", "HEAD:job.py").replace("three", "moved"))
        project.write("job.py", project.read("job.py").replace("three", "moved"))
        self._until_done(self.kills_for_the_landing // 2, "rebase", "job")
        self._commit_beside("notes.txt", "moved\n")
        project.write("notes.txt", "moved\n")
        self._until_done(self.kills_for_the_landing - self.kills_for_the_landing // 2, "commit", "job")

        assert len(self.agents.logged("asked")) == asked
        assert project.git("status", "--porcelain") == " M job.py\nM  staged.txt\n"
        assert project.git("diff", "--numstat") == "1\t1\tjob.py\n"
        self._check_the_persons_files()
        assert all(each["line"] in project.read(each["path"]) for each in self.agents.logged("wrote"))
        assert project.git("log", "-2", "--format=%s").splitlines()[1] == "Beside"
        assert project.look("verify", "HEAD", "--signers", self.signers).exit_code == 0
        assert not [*project.root.glob(".git/worktrees/*"), *project.root.parent.glob("trees/*/*")]
        project.git("fsck", "--strict")

    def _commit_beside(self, path, text):
        """Commits `text`, and keeps what the user had staged and edited."""
        project, edited = self.project, self.project.read(path)
        project.write(path, text)
        project.git("commit", "-qm", "Beside", path)
        project.write(path, edited)

    def _until_done(self, kills, *arguments):
        project = self.project
        project.kills_left = kills
        while (result := project.rolemux(*arguments)) is None:
            project.landed[f"`{arguments[0]}`"] += 1
            project.wait_until_nothing_runs()
            # git leaves its own locks when it is killed, and tells a person to remove them.
            for lock in (*project.root.glob(".git/*.lock"), *project.root.glob(".git/refs/heads/*.lock")):
                lock.unlink()
        assert result.exit_code == 0 and result.phase == "completed", result


def _isolate(folder):
    """No configuration, login or identity of the user's reaches a trial."""
    (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(folder), GIT_CONFIG_NOSYSTEM="1", ROLEMUX_DEBUG="1")
    tempfile.tempdir = str(folder)


def main():
    parser = argparse.ArgumentParser("scripts/faults", description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=500, help="how many kills have to land (default 500)")
    parser.add_argument("--per-task", type=int, default=40, help="the most kills for one task (default 40)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--signal", choices=["KILL", "TERM", "INT"], default="KILL")
    busy = parser.add_argument_group("a busy user, instead of kills")
    busy.add_argument("--sequences", type=int, metavar="N", help="play N sequences of commands and git")
    busy.add_argument(
        "--replay", type=json.loads, metavar="STEPS", help="play the steps that a failure printed"
    )
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="rolemux-faults-")).resolve()
    _isolate(folder)
    if options.replay:
        print(*machine.replay(folder, options.replay), "No promise was broken.", sep="\n")
    elif options.sequences:
        _be_busy(folder, options)
    else:
        _kill(folder, options)
    shutil.rmtree(folder)


def _be_busy(folder, options):
    began = time.monotonic()
    reached = machine.run(folder, options.sequences, options.seed)
    print(
        f"{options.sequences} sequences, no promise broken ({time.monotonic() - began:.0f} s). They reached:"
    )
    for place, count in reached.most_common():
        print(f"{count:6}  {place}")


def _kill(folder, options):
    for module in _PRELOADED:
        import_module(f"rolemux.{module}")
    landed, kinds, began = Counter(), Counter(), time.monotonic()
    while (left := options.kills - landed.total()) > 0:
        number, kind = kinds.total() + 1, KINDS[kinds.total() % len(KINDS)]
        chance = random.Random(f"{options.seed}/{number}")
        kills, sent = min(left, options.per_task), signal.Signals[f"SIG{options.signal}"]
        trial = (WorktreeTrial if "worktree" in kind else Trial)(
            folder / str(number), kind, chance, kills, sent
        )
        try:
            trial.run()
        except Exception:
            traceback.print_exc()
            sys.exit(f"Task {number} ({', '.join(kind)}) failed. It is kept in {trial.project.root}.")
        finally:
            trial.project.end_what_a_failed_test_left()
        landed += trial.project.landed
        kinds[kind] += 1
        print(f"task {number} ({', '.join(kind)}): {trial.project.landed.total()} kills", flush=True)
    seconds = time.monotonic() - began
    print(
        f"{landed.total()} kills, {kinds.total()} tasks completed, nothing lost ({seconds:.0f} s). Open then:"
    )
    for place, count in landed.most_common():
        print(f"{count:6}  {place}")


if __name__ == "__main__":
    main()
