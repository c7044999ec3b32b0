"""The work that `scripts/faults` kills, and what has to hold after each kill and at the end.

After each kill the task must open, with every recorded verdict and every written file, and no recorded
verdict may be asked for again. At the end the commit must be exact and verify, the person's index, edits and
work in a worktree must be intact, no process may be left, and `git fsck --strict` must be clean. Where a kill
leaves one of git's own lock files, the trial removes it, as git tells a person to.
"""

import json
import shlex
import shutil
import sys
from pathlib import Path

from rolemux.workspace.workspace import Workspace
from tests.e2e.driving import StandIns, write_config
from tests.e2e.killer import Killer
from tests.support.project import Project
from tests.support.waiting import wait_until

_MOST_COMMANDS = 1000
_JOB = "one\ntwo\nthree\nfour\nfive\njob = 1\n"


class Trial:
    """One task in a repository of its own, in which the user has staged and edited files."""

    def __init__(self, folder, chance, kills, number):
        self.folder, self.kills = folder, kills
        (folder / "repo").mkdir(parents=True)
        self.project = project = Killer(folder / "repo", chance, number)
        project.git("init", "-q")
        files = {"job.py": _JOB, "notes.txt": "notes\n", "staged.txt": "staged\n"}
        project.commit({**files, ".gitignore": "ready\ndata/\n"})
        project.write("staged.txt", "the user's staged edit\n")
        project.git("add", "staged.txt")

    def _keep_the_trees_here(self, more=""):
        with (Path.home() / ".rolemux/config.toml").open("a") as config:
            config.write(f"[worktree]\nroot = '{self.folder}/trees'\n{more}\n")

    def _share(self, parts):
        """Kills for the next of `parts` stages. What an earlier stage did not use goes to the later ones."""
        return -(-(self.kills - self.project.landed.total()) // parts)

    def _finish(self, parts, *arguments):
        result = self.project.until_done(self._share(parts), *arguments)
        assert result.exit_code == 0, result
        return result

    def _prune(self):
        """Only what a killed set-up wrote may keep a worktree, since nobody can tell whose that is."""
        project = self.project
        if kept := self._finish(1, "prune").advisories.get("WORKTREE_KEPT"):
            assert "not recorded: ready. " in kept, kept
            for file in self.folder.glob("trees/*/*/ready"):
                file.unlink()
            project.look("prune")
        left = [*project.root.glob(".git/worktrees/*"), *self.folder.glob("trees/*/*")]
        assert not left and "job" not in project.stored_state(), (left, project.stored_state())
        project.git("fsck", "--strict")
        project.wait_until_nothing_runs()


class MirroredTrial(Trial):
    """From the first command to a signed approval, then onto a branch that has moved, and pruned."""

    options, set_up = (), ""

    def __init__(self, path, pace, *killing):
        super().__init__(*killing)
        self.path, self.pace = path, pace
        self.agents = StandIns(self.folder / "agents")
        self._keep_the_trees_here(self.set_up)
        self.signers = self.project.sign_approvals(self.folder)
        self.project.write("job.py", _JOB.replace("one", "the user's own edit"))
        self.untouched = self.project.users_state()
        self.recorded = {}  # Each verdict seen in the record, and how many requests had been made by then.

    def run(self):
        self._work()
        self._check_the_approval()
        self._land()
        self._prune()

    def _work(self):
        self.project.kills_left, result = self._share(2), None
        for _ in range(_MOST_COMMANDS):
            result = result or self._reopened()
            if result and result.phase == "completed":
                return
            result = self.project.rolemux(*self._next_command(result))
            assert result is None or result.exit_code == 0 or result.status == "approval_required", result
            if result is None:
                self.project.landed[self._what_was_open()] += 1
                self.project.let_the_dust_settle()
            self._check_nothing_is_lost()
        raise AssertionError(f"the task makes no headway: {result}")

    def _reopened(self):
        if not self._tasks():
            return None
        # A dying process gives up its folder, by which it is found, before its lock.
        wait_until(lambda: self.project.look("status", "job").status != "in_flight")
        status = self.project.look("status", "job")
        assert status.exit_code == 0, status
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
            for each in (*task.review.verdicts, *task.review.pending.values())
        ]
        asked = [entry["subject"] for entry in self.agents.logged("asked")]
        self.recorded = dict.fromkeys(stored, len(asked)) | self.recorded
        assert sorted(stored) == sorted(self.recorded), f"a verdict was lost: {self.recorded}, {stored}"
        for summary, requests in self.recorded.items():
            assert summary.rpartition(" (")[0] not in asked[requests:], f"asked for again: {summary}"
        for entry in self.agents.logged("wrote"):
            assert entry["line"] in self._written(entry["path"]), f"a write was lost: {entry}"

    def _written(self, path):
        """A mirrored task's worktree goes when it is approved, and its checkout lags during a step."""
        files = [*self.folder.glob(f"trees/*/job/{path}"), self.project.root / path]
        return next(file for file in files if file.exists()).read_text()

    def _check_the_approval(self):
        project, tasks = self.project, self._tasks()
        for task in tasks:
            expected = ["approved"] if task.kind.name == "integration" else ["changes_requested", "approved"]
            assert [each.verdict for each in task.review.verdicts] == expected, task
            assert not task.work.out_of_scope, task
        files = ["job.py"] if self.path == "quick" else ["job_last.py", "job_left.py", "job_right.py"]
        changed = [line for line in project.look("diff", "job").diff.splitlines() if line[1:2] == "#"]
        approved = [line for line in changed if not line.startswith(" ")]
        assert approved == [f"+# {stage} of {file}" for file in files for stage in ("draft", "fix")], changed
        counted = project.look("usage", "job").totals["requests"]
        assert counted >= len(self.agents.logged("asked")), "a request is missing from the usage"
        assert not self.agents.logged("overlapped"), "two processes shared one session"
        assert project.users_state() == self.untouched
        assert project.read("job.py").startswith("the user's own edit\n")

    def _land(self):
        project, asked = self.project, len(self.agents.logged("asked"))
        self._commit_beside("job.py", "three", "moved")
        assert self._finish(3, "rebase", "job").phase == "completed"
        self._commit_beside("notes.txt", "notes", "moved")
        self._finish(2, "commit", "job")

        assert len(self.agents.logged("asked")) == asked
        assert project.git("status", "--porcelain") == " M job.py\nM  staged.txt\n"
        assert project.git("diff", "--numstat") == "1\t1\tjob.py\n"
        assert project.read("job.py").startswith("the user's own edit\ntwo\nmoved\n")
        for each in self.agents.logged("wrote"):
            assert each["line"] in project.git("show", f"HEAD:{each['path']}")
        assert project.git("log", "-2", "--format=%s").splitlines()[1] == "Beside"
        assert project.look("verify", "HEAD", "--signers", self.signers).exit_code == 0

    def _commit_beside(self, path, old, new):
        """Commits one replacement, and keeps what the user had staged and edited."""
        project, edited = self.project, self.project.read(path)
        project.write(path, project.git("show", f"HEAD:{path}").replace(old, new))
        project.git("commit", "-qm", "Beside", path)
        project.write(path, edited.replace(old, new))


class WorktreeTrial(MirroredTrial):
    """The same with a set-up. Before the rebase the user commits in the worktree, and may delete it."""

    options, set_up = ("--worktree",), "setup = ['touch ready']"

    def _land(self):
        tree = Project(self.project.look("status", "job").worktree)
        tree.commit()
        own = tree.git("rev-parse", "HEAD")
        if self.project.chance.random() < 0.5:
            shutil.rmtree(tree.root)
        super()._land()
        assert own in self.project.git("rev-list", "refs/rolemux-saved/job")


class RaceTrial(Trial):
    """A race, a `pick` of its loser, and then `commit` or `abandon`."""

    def run(self):
        project = self.project
        command = json.dumps([sys.executable, "-IS", str(Path(__file__).with_name("stand_in_racer.py"))])
        write_config({"reviewer": ("claude", "reviewer")}, f"[providers.claude]\ncommand = {command}")
        self._keep_the_trees_here()
        rivals = ["--implementer", "claude/one", "--implementer", "claude/two"]
        start = ["run", "Build job", "--id", "job", "--quick", "--check", "grep by job.py", *rivals]
        gate = self._to_the_gate(3, start, "a race", lambda race: True)
        models = {each["label"]: each["implementer"] for each in project.look("compare", "job").candidates}
        assert sorted(models.values()) == ["claude/one", "claude/two"], models
        self._check_the_change(gate, models["a"])

        pick = ["pick", "job", "b", "--human-confirmed"]
        gate = self._to_the_gate(2, pick, "`pick`", lambda race: race.winner == "b")
        self._check_the_change(gate, models["b"])
        self._end(gate)
        self._prune()

    def _to_the_gate(self, parts, first, place, has_begun):
        """Once the first command has recorded anything, `resume` has to do all that it asked for."""
        project = self.project
        project.kills_left, arguments = self._share(parts), first
        while (result := project.rolemux(*arguments)) is None:
            project.landed[place] += 1
            project.let_the_dust_settle()
            task = Workspace(project.root).tasks.find("job")
            if task and has_begun(task.race):
                arguments = ["resume", "job"]
        assert result.status == "approval_required", result
        return result

    def _check_the_change(self, gate, profile):
        model, tree = profile.removeprefix("claude/"), Project(gate.worktree)
        assert sorted(gate.changed_files) == ["job.py", "job_new.py", f"job_{model}.py"], gate
        assert {file.name: file.read_text() for file in tree.root.glob("job*")} == dict.fromkeys(
            gate.changed_files, f"by = {model!r}\n"
        )

    def _end(self, gate):
        project, loser = self.project, Project(self.project.look("path", "job--a").path)
        if project.chance.random() < 0.5:
            self._finish(3, *project.approval_of(gate))
            self._finish(3, "commit", "job")
            assert project.git("show", "--format=", "--name-only").split() == sorted(gate.changed_files)
        else:
            self._finish(3, "abandon", "job")
        assert project.git("status", "--porcelain") == "M  staged.txt\n"
        loser.write("data/timings", "the user's\n")
        assert "data/timings" in self._finish(2, "prune").advisories["WORKTREE_KEPT"]
        assert loser.read("data/timings") == "the user's\n"
        (loser.root / "data/timings").unlink()
