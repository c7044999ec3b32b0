"""The live board at 80x24, driven by keys."""

import asyncio
import functools
import threading
import time

import pytest
from textual import events

from rolemux.commands.implement import implement
from rolemux.engine.standing import reported
from rolemux.gitstore import task_store
from rolemux.providers.protocol import ToolResult
from rolemux.tui.watch import WatchApp
from rolemux.tui.watch_board import Board
from rolemux.tui.watch_views import MOST_LINES
from rolemux.workspace.workspace import Workspace
from tests.support.project import Project
from tests.support.scripted import approve, ask, done, meanwhile, plan, reject, say, unit, write
from tests.support.waiting import PATIENCE_SECONDS, wait_until


class Viewer:
    def __init__(self, pilot):
        self.pilot = pilot

    @property
    def screen(self):
        """The visible lines, with runs of spaces closed up."""
        strips = self.pilot.app.screen._compositor.render_strips()
        return "\n".join(" ".join(strip.text.split()) for strip in strips)

    async def sees(self, *texts):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not all(text in self.screen for text in texts):
            assert time.monotonic() < deadline, self.screen
            await self.pilot.pause(0.02)

    async def press(self, *keys, then=()):
        await self.pilot.press(*keys)
        await self.sees(*([then] if isinstance(then, str) else then))


def watch(checkout):
    """Runs the decorated story at once, in front of a board."""

    async def show(story):
        async with WatchApp(Workspace(checkout.root)).run_test(size=(80, 24), notifications=True) as pilot:
            await story(Viewer(pilot))

    return lambda story: asyncio.run(show(story))


@pytest.fixture
def detached(monkeypatch):
    """The scripted provider lives in this process, so what would be handed to another is only noted."""
    jobs = []

    def note(workspace, task_id, job):
        jobs.append((task_id, job))
        return reported(workspace, task_id)

    for module in ("engine.driver", "commands.driving"):
        monkeypatch.setattr(f"rolemux.{module}.detach_operation", note)
    return jobs


def test_off_a_terminal_it_points_to_list(project):
    code, _, err = project.printed("watch")

    assert code == 2 and "rolemux list" in err


def test_it_follows_work_done_elsewhere(project):
    seen = threading.Event()
    project.implementer.will(write("a.py", "a = 2\n"), meanwhile(lambda: seen.wait(PATIENCE_SECONDS)), done())

    @watch(project)
    async def _(viewer):
        await viewer.press("down", "enter", "c", then="No tasks yet")
        task = project.started("Change a", "--id", "live")
        work = asyncio.create_task(asyncio.to_thread(implement, Workspace(project.root), task))
        await viewer.sees("live working implementer", "claude/implementer")
        seen.set()
        await work
        await viewer.sees("live needs you paused", "s 100")


def test_a_plan_shows_its_graph_findings_and_diff_and_no_text_is_markup(project):
    job = project.approved_plan(unit("slow", estimated_minutes=9), unit("fast"), unit("last", after=["slow"]))
    project.implementer.will(write("slow.py", "1\n"), done(), write("slow.py", "x[i] = '[/b]'\n"), done())
    project.reviewer.will(reject("[red]a[/] \x1b[2J [@click=app.quit]b[/]"))
    project.follow(project.follow(project.rolemux("work", "start", job, "slow")))

    @watch(project)
    async def _(viewer):
        await viewer.sees("job needs you paused")
        await viewer.press("right", then=["Critical path: slow → last", "○ fast not started", "← slow"])
        await viewer.press("right", then=["slow F1 major, open", r"[red]a[/] \x1b[2J [@click=app.quit]b[/]"])
        await viewer.press("right", then="+x[i] = '[/b]'")


def test_the_transcript_follows_its_end(project):
    seen = threading.Event()
    results = [ToolResult(f"[b]line {number}") for number in range(40)]
    waits = meanwhile(lambda: seen.wait(PATIENCE_SECONDS))
    project.implementer.will(*results, waits, ToolResult("the last one"), write("a.py", "a = 2\n"), done())
    task = project.started()

    @watch(project)
    async def _(viewer):
        work = asyncio.create_task(asyncio.to_thread(implement, Workspace(project.root), task))
        await viewer.press("left", then="[b]line 39")
        seen.set()
        await work
        await viewer.sees("the last one", "summary: Done.")
        await viewer.press("b", "b", "b", then="[b]line 0")
        await viewer.press("left", "right", then="the last one")


def test_a_gate_is_discussed_and_then_approved(project):
    gate = project.at_gate(files={"a.py": "line\n" * (MOST_LINES + 10)})
    project.implementer.will(say("They are [b]needed."))

    @watch(project)
    async def _(viewer):
        await viewer.sees("approval required")
        await viewer.press("enter", then=[f"Gate {gate.approval_id}", "Request changes", "Discuss"])
        await viewer.press("q", *"why", "enter", then="They are [b]needed.")
        await viewer.press("escape", then=f"Gate {gate.approval_id}")
        await viewer.press("d", *"quad", "enter", then=f"Left open: {gate.approval_id}")
        assert "> quad" in project.rolemux("approval", "show", gate.id).report
        await viewer.press("enter", then=f"Gate {gate.approval_id}")
        await viewer.press("right", then=["+line", "did not fit. Run `rolemux diff"])
        await viewer.press("a", "escape", "enter", then="Request changes")
        assert project.rolemux("status", gate.id).status == "approval_required"
        await viewer.press("a", "enter", then="ready to commit")


def test_after_a_request_for_changes_the_work_goes_on_detached(project, detached):
    gate = project.at_gate()

    @watch(project)
    async def _(viewer):
        await viewer.sees("approval required")
        await viewer.press("enter", then="Request changes")
        await viewer.press("r", "enter", "escape", then="Request changes")
        for key in "radd":  # In one burst, where the a must not be taken for Approve.
            viewer.pilot.app.post_message(events.Key(key, key))
        await viewer.press("enter", then="Requested changes at")

    assert detached == [(gate.id, "run")]
    assert [each["message"] for each in project.rolemux("status", gate.id).findings] == ["add"]


def test_one_yes_grants_what_a_question_shows_and_carries_on(project, detached):
    project.implementer.will(
        ask("Well.\n" * 40 + "May I [b]note[/b] it?", paths=["notes.txt"], commands=["make\nlock"])
    )
    project.rolemux("run", "Change a", "--scope", "a.py", "--id", "job")

    @watch(project)
    async def _(viewer):
        await viewer.sees("Press Enter to answer")
        await viewer.press("enter", then=["May I [b]note[/b] it?", "Change notes.txt", r"make\nlock"])
        await viewer.press("y", "enter", then="Granted")
        await asyncio.to_thread(wait_until, lambda: detached == [("job", "run")])

    status = project.rolemux("status", "job", "--full")
    assert (status.status, status.scope, status.generate) == ("ready", ["a.py", "notes.txt"], ["make\nlock"])


def test_a_decision_is_about_the_gate_that_was_shown(project):
    gate = project.at_gate()

    @watch(project)
    async def _(viewer):
        await viewer.sees("approval required")
        await viewer.press("enter", then=f"Gate {gate.approval_id}")
        project.write("a.py", "a = 3\n")
        project.reviewer.will(approve())
        project.rolemux("code", "review", gate.id)
        await viewer.press("a", *"ok", "enter", then=["newer", " ok "])

    assert project.rolemux("status", gate.id).status == "approval_required"


def test_a_fetched_task_is_shown_beside_a_broken_one_and_can_be_decided(project, tmp_path):
    gate = project.at_gate("Change a", "--id", "theirs")
    clone = Project(tmp_path)
    clone.git("clone", "-q", str(project.root), ".")
    clone.git("fetch", "-q", "origin", "refs/rolemux/tasks/*:refs/rolemux/tasks/*")
    clone.git("update-ref", "refs/rolemux/tasks/broken", "HEAD")

    @watch(clone)
    async def _(viewer):
        await viewer.sees("theirs ⇣ needs you", "lives in another checkout", "record of broken is not valid")
        await viewer.press("enter", then=f"Gate {gate.approval_id}")
        await viewer.press("a", "enter", then="theirs ⇣ ready to commit")


def test_only_a_task_whose_ref_moved_is_read_again(project, monkeypatch):
    still, moving = (project.started("Change a", "--id", name) for name in ("still", "moving"))
    board, read = Board(Workspace(project.root)), []
    board.rows()
    project.rolemux("abandon", moving)

    @functools.wraps(task_store.TaskStore._read)
    def noting(store, task_id, tip):
        read.append(task_id)
        return noting.__wrapped__(store, task_id, tip)

    monkeypatch.setattr(task_store.TaskStore, "_read", noting)
    board.rows()

    assert {row.task.id: row.task.phase for row in board.rows()} == {
        still: "implementing",
        moving: "abandoned",
    }
    assert read == [moving]


def test_it_says_why_carrying_on_did_nothing(project, home):
    project.started("Change a", "--id", "a")
    (home / ".rolemux/config.toml").write_text("oops")

    @watch(project)
    async def _(viewer):
        await viewer.sees("paused")
        await viewer.press("c", then="TOML")


def test_a_failed_reading_is_shown_and_ctrl_c_quits(project, monkeypatch):
    def pruned_meanwhile(board):
        raise KeyError("refs/rolemux/tasks/a")

    monkeypatch.setattr(Board, "rows", pruned_meanwhile)

    @watch(project)
    async def _(viewer):
        await viewer.sees("refs/rolemux/tasks/a")
        await viewer.press("ctrl+c")
        assert viewer.pilot.app.return_code == 0


def test_feedback_can_point_at_a_line_of_the_diff(project, detached):
    long = "".join(f"line_{number} = {'1 + ' * 30}1\n" for number in range(40))
    gate = project.at_gate(scope="*.py", files={"a.py": "a = 1\n++b\n", "long.py": long})

    @watch(project)
    async def _(viewer):
        await viewer.sees("approval required")
        await viewer.press("enter", then="Request changes")
        await viewer.press("right", "n", "r", then="a.py:2:")
        await viewer.press(*["backspace"] * 8, "escape", *"n" * 15, "p", then="line_13 =")
        await viewer.press("r", "enter", *"no", "enter", then="Requested changes at")

    (found,) = project.rolemux("status", gate.id).findings
    assert (found["path"], found["line"], found["message"]) == ("long.py", 14, "no")


def test_own_edits_a_commit_and_a_follow_up_need_no_other_window(project, detached):
    project.at_gate()
    project.write("a.py", "a = 3\n")

    @watch(project)
    async def _(viewer):
        await viewer.sees("change-")
        await viewer.press("w", then="+a = 3")
        await viewer.press("enter", then="Approved with your edits")
        await viewer.press("m", then="Commit this?")
        await viewer.press("enter", then="Committed")
        await viewer.press("t", then="follow-up")
        await viewer.press(*"more", "enter", then="Sent.")

    assert project.git("show", "HEAD:a.py") == "a = 3\n"
    assert detached == [(project.rolemux("status").id, "run")] and detached[0][0].startswith("more-")


def test_a_plan_is_edited_from_its_gate_and_goes_on_once_approved(project, monkeypatch, detached):
    project.planner.will(plan(unit("one")))
    project.reviewer.will(approve())
    project.rolemux("run", "The whole job")
    monkeypatch.setenv("GIT_EDITOR", "sed -i.bak 's/The plan/My plan/'")

    @watch(project)
    async def _(viewer):
        await viewer.sees("approval required")
        await viewer.press("enter", then="e Edit")
        await viewer.press("e", then="Press Enter")
        await viewer.press("enter", then=["Request changes", "My plan."])
        await viewer.press("a", "enter", then="Approved plan-")

    assert detached == [(project.rolemux("status").id, "run")]
