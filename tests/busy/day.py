"""One busy day in one repository. Its steps take plain data, so that a day can be printed and replayed."""

import re
import shlex
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from tests.busy.cast import RACERS, Cast
from tests.busy.checkout import GIT_ACTS, PERSON, Checkout, lines_of
from tests.busy.oracle import Belongings, Broken, Known, require
from tests.support.project import Project

ANOTHER_TASK = "run another task"
_DISCARDS = ("clean", "restore a file", "reset", "drop a commit")
_MOST_ADVICE = 30
_MOST_REFUSALS = 6
_GO_BACK = "switch to the commit that the task began on"
_COMMIT_THOSE = "commit the files that the advice names"
_MOVE_THOSE = "move the files that the advice names out of the worktree"
# Advice that is more than one command of RoleMux's.
_REMEDIES = {
    "git restore --staged": ["unstage", "commit ID"],
    "commit them first": [_COMMIT_THOSE, "commit ID"],
    "overlap the change in": ["stash everything", "commit ID"],
    "Commit or stash them": ["stash everything", "apply ID"],
    "Move your versions out of": [_MOVE_THOSE, "resume ID"],
    "Switch to the commit": ["stash everything", _GO_BACK, "apply ID"],
    "commit those, then": ["undo ID --human-confirmed", "commit everything", "apply ID"],
    "or add --fix": ["review --id ID --fix"],
}


class Day(ExitStack):
    def __init__(self, template):
        super().__init__()
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="day-"))).resolve()
        self.checkout = Checkout(shutil.copytree(template, folder / "checkout"))
        self.checkout.git("update-index", "--refresh")  # The index knows each file by its inode.
        self.project = Project(self.checkout.root)
        self.belongings = Belongings(self.checkout)
        self.cast = Cast(folder, self._stage, self.person_does, self._edit)
        self.enter_context(self.cast.answering_checks())
        self.enter_context(mock.patch("rolemux.providers.registry.create_provider", lambda *_: self.cast))
        self.tasks, self.diary, self.reached = [], [], set()
        self._running, self._latest, self._discarded = [], None, set()

    def person_does(self, acts):
        for act in acts:
            self.diary.append(f"{'    ' * len(self._running)}the person: {act}")
            self._latest = None
            if act == ANOTHER_TASK:
                self._run_another_task()
            elif isinstance(act, str):
                before = lines_of(self.checkout.files())
                self.checkout.do(act)
                if act in _DISCARDS:
                    self._discarded |= before - lines_of(self.checkout.files())
            else:
                before = lines_of(self.checkout.files())
                self._edit(self.checkout, PERSON, act)
                self.belongings.taken_back |= before - lines_of(self.checkout.files())

    def visit(self, which, acts):
        """The person works in a task's worktree, between its steps."""
        tasks = [task for task in self._open_tasks() if task.checkout is not self.checkout]
        if not tasks:
            return
        worktree = tasks[which % len(tasks)].checkout
        self.belongings.watch(worktree)
        self.reached.add("an edit in a worktree")
        self._latest = None
        for act in acts:
            self.diary.append(f"the person, in {worktree.root.name}: {act}")
            if isinstance(act, str):
                worktree.do(act)
            else:
                self._edit(worktree, PERSON, act)

    def start(self, kind, scope, has_a_check, scene):
        if len(self._open_tasks()) == 2:
            return
        name, (kind, *options) = f"task{len(self.tasks)}", kind.split()
        options += ["--id", name, *["--check", self.cast.check_command] * has_a_check]
        task = Known(name, kind, scope, self.checkout, has_a_check)
        match kind:
            case "review":
                task.scope, task.has_a_check = "", False
                arguments = ["review", "--id", name, "--fix"]
            case "plan":
                task.scope = "src"
                arguments = ["run", "Change it", *options]
            case "race":
                racers = [f"--implementer=claude/{model}" for model in RACERS]
                arguments = ["run", "Change it", "--scope", scope, *racers, *options]
            case _:
                arguments = ["quick", "start", "--task", "Change it", "--scope", scope, *options]
        if self._rolemux(task, arguments, scene).id:
            self.tasks.append(task)

    def pick(self, label, scene):
        for task in [task for task in self._open_tasks() if task.kind == "race"][:1]:
            if self._rolemux(task, ["pick", task.id, label, "--human-confirmed"], scene).status:
                self.reached.add("a pick")

    def go_on(self, which, scene):
        """Takes the one step that RoleMux advises, while the scene plays."""
        if task := self._open_task(which):
            self._take_advice(task, scene)
        self.person_does(scene.get("afterwards", ()))

    def command(self, which, words, scene):
        """Gives a command whatever the advice is."""
        if not (task := self._open_task(which)):
            return
        if words in ("approve", "request_changes"):
            self._decide(task, words, scene)
        elif words == "prune":
            self._rolemux(task, ["prune"])
            for each in self.tasks:
                each.is_over |= not self.checkout.git("for-each-ref", f"refs/rolemux/tasks/{each.id}")
        else:
            self._rolemux(task, words.replace("ID", task.id).split(), scene)

    def end(self):
        """The person now does only what RoleMux advises, until it advises nothing more."""
        for task in self._open_tasks():
            expected, met = task.work_to_keep(), Counter()
            while not task.is_over and (result := self._take_advice(task, {})):
                state = self.checkout.git("status", "--porcelain=v2", "--branch"), str(task.checkout.files())
                met[result.json["command"], result.status, result.code, state] += 1
                if met.total() > _MOST_ADVICE or max(met.values()) > 2:
                    raise Broken(f"advised: the advice goes in a circle: {result.code or result.status}")
            expected -= self.belongings.edited_away
            if lost := expected - lines_of(task.checkout.files()) - self.checkout.on_any_branch():
                still_its_change = self._rolemux(task, ["diff", task.id]).diff or ""
                require(
                    "advised", "following the advice lost", {*lost} - {*re.findall(r"\w+", still_its_change)}
                )

    def _edit(self, checkout, writer, edit):
        """A line that somebody edits away is not lost.

        Nor is one whose file they edit while git has it set aside: the file is then the same as if they had.
        """
        before = checkout.files()
        checkout.edit(writer, *edit)
        after = checkout.files()
        if writer != PERSON:
            self.belongings.edited_away |= lines_of(before) - lines_of(after)
        edited = {path for path in {*before, *after} if before.get(path) != after.get(path)}
        for task in self.tasks:
            # To move a file out of the scope is to delete it from the change.
            moved_out = task.within_reach(before) - task.within_reach(after)
            if task.id == writer:
                self.belongings.edited_away |= moved_out
            in_those = {line for line in task.work if task.work_files[line] in edited}
            task.work -= moved_out | ((lines_of(before) | in_those) - lines_of(after))

    def _open_tasks(self):
        return [task for task in self.tasks if not task.is_over]

    def _open_task(self, which):
        tasks = self._open_tasks()
        return tasks[which % len(tasks)] if tasks else None

    def _take_advice(self, task, scene):
        """The result of doing as advised, or None if nothing is advised."""
        is_fresh = self._latest and self._latest[0] is task
        told = self._latest[1] if is_fresh else self._rolemux(task, ["status", task.id])
        if told.next_command:
            result = self._rolemux(task, shlex.split(told.next_command)[1:-1], scene)
        elif told.approval_id:
            result = self._decide(task, "approve", scene)
        elif told.phase == "completed":
            result = self._rolemux(task, ["commit", task.id])
        else:
            result = self._do_as_told(task, told.hint or "", scene)
        for _ in range(_MOST_REFUSALS):
            if not result or result.status or not result.code or task.is_over:
                return result
            result = self._do_as_told(task, result.error["message"], scene)
            scene = {}  # Or the person would bring the refusal about again each time.
        raise Broken(f"advised: one refusal leads to the next: {result and result.code}")

    def _do_as_told(self, task, advice, scene):
        """Reads a hint or a refusal as a person would."""
        named = re.findall(
            r"rolemux (\w[\w -]* task\d+(?:--\w+)?(?: --feedback TEXT| --answer TEXT| --worktree)?)", advice
        )[:1]
        steps = next((steps for words, steps in _REMEDIES.items() if words in advice), named)
        result = None
        for step in steps:
            if step in GIT_ACTS:
                self.person_does([step])
            elif step == _COMMIT_THOSE:
                paths = re.search(r"lacks: (.*)\. If", advice)[1].split(", ")
                self.diary.append(f"the person: commit {paths}")
                self.checkout.git("add", "--", *paths)
                if self.checkout.git("commit", "-qm", "Mine", "--", *paths):  # None of them was the person's.
                    return self._rolemux(task, ["rebase", task.id], scene)
            elif step == _MOVE_THOSE:
                self.diary.append(f"the person: {step}")
                for path in re.search(r"edited (.*) since", advice)[1].split(", "):
                    (task.checkout.root / path).unlink()
            elif step == _GO_BACK:
                self.diary.append(f"the person: {step}")
                self.checkout.git("switch", "-q", "--detach", re.search(r"[0-9a-f]{12}|$", advice)[0])
            elif not (result := self._rolemux(task, step.replace("ID", task.id).split(), scene)).json["ok"]:
                return result
        if not result:
            self.reached.add(f"no advice: {re.sub(r'task.', 'ID', advice)[:60]}")
        return result

    def _decide(self, task, decision, scene):
        if not task.gate:
            return None
        feedback = ["--feedback", "Once more."] * (decision != "approve")
        choice = ["--gate", task.gate.approval_id, "--decision", decision, *feedback, "--human-confirmed"]
        return self._rolemux(task, ["approval", "respond", task.gate.id, *choice], scene)

    def _run_another_task(self):
        busy = [task for task, _ in self._running]
        for task in [task for task in self._open_tasks() if task not in busy and task.kind == "quick"][:1]:
            self._rolemux(task, ["implement", task.id])

    @contextmanager
    def _stage(self):
        self.belongings.take_back()
        yield self._running[-1]
        self.belongings.hand_over()

    def _rolemux(self, task, arguments, scene=()):
        self.diary.append(f"{'    ' * len(self._running)}rolemux {shlex.join(arguments)}")
        entry = len(self.diary) - 1
        self._running.append((task, dict(scene)))
        self.belongings.hand_over()
        result = self.project.rolemux(*arguments)
        self.belongings.take_back()
        self._running.pop()
        self.diary[entry] += f" -> {result.status or ''} {result.error or ''} {result.advisories or ''}"
        self._latest = (task, result) if result.status else None
        self.belongings.judge(task, arguments, result)
        self._learn(task, arguments, result)
        return result

    def _learn(self, task, arguments, result):
        had_a_worktree = task.checkout is not self.checkout
        if result.worktree:
            task.checkout = Checkout(result.worktree, self.checkout.numbers)
        elif result.status or not task.checkout.root.exists():
            task.checkout = self.checkout
        if task.kind == "race" and arguments[0] in ("run", "pick"):  # The losers' lines are no work to keep.
            task.note_work(task.checkout.files())
        if arguments[0] not in ("status", "diff", "undo") and task.work & self._discarded:
            # A step takes it for an edit when a part of the work is thrown away. No later stash undoes that.
            task.work -= self._discarded - task.work_to_keep()
        if arguments[0] == "rebase" and result.status:
            self.reached.add("a rebase")
        if result.approval_id:
            task.gate = result
            self.reached.add("a gate")
        if result.phase not in (None, "completed"):
            task.approved = None
        elif result.phase and task.approved is None:
            others = [each for each in self.tasks if each is not task]
            task.note_approval(self.project.rolemux("diff", task.id).diff or "", others)
            self.reached.add("an approval")
        if arguments[0] == "commit" and result.exit_code == 0:
            task.checkout = self.checkout
            task.is_over = True
            if not result.already_committed:
                task.note_commit(result.commit)
                self.reached.update(["a commit", f"a {task.kind}'s commit"])
                if had_a_worktree:
                    self.reached.add("a landing from a worktree")
        task.is_over |= result.phase == "abandoned" or result.code == "NOTHING_TO_COMMIT"
