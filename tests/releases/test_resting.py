"""Tasks that an earlier release left unfinished are looked at, carried on and committed by today's code."""

import json
from pathlib import Path

import pytest

from rolemux.workspace.grants import read_grants
from rolemux.workspace.workspace import Workspace
from tests.github.hub import signed_in_github
from tests.releases import resting, storing
from tests.releases.resting import API, CLI, MENDED, WORDS, long_file
from tests.releases.storing import YES
from tests.releases.test_promises import lost
from tests.signing.conftest import SIGNERS
from tests.support.machine import require_programs
from tests.support.project import Project
from tests.support.scripted import approve, done, plan, reply, unit, write

FOLDERS = sorted(Path(__file__).parent.glob("*-resting"))
STORED = [(folder, file.stem) for folder in FOLDERS for file in sorted(folder.glob("*.bundle"))]
STORED_STATES = {state for _, state in STORED}


class Stored(Project):
    """A restored repository. `was` is what its release's `status` said of each task."""

    def __init__(self, root, provider, folder, state):
        root.mkdir()
        super().__init__(root, provider)
        self.was = storing.restore(state, self, folder)
        self.old_worktree = storing.worktrees_folder(self) / "job"

    def tasks_file(self, path):
        """Its text in the folder that `path` names for the task."""
        return Path(self.rolemux("path", "job").path, path).read_text()

    def resume(self):
        return self.rolemux("resume", "job")

    def decide_stored_gate(self, decision="approve", *feedback):
        gate = ("--gate", self.was["job"]["approval_id"], "--decision", decision, *feedback)
        return self.rolemux("approval", "respond", "job", *gate, YES)

    def resumed(self, role, task="job"):
        """Whether the role's first turn since the upgrade went on in its stored session."""
        sessions = self.was[task]["sessions"].values()
        first = self.provider.actor(role).requests[0].turn.session
        return first in [each["id"] for each in sessions if each["id"].startswith(f"stored-{role}")]

    def will_fix(self):
        self.implementer.will(write("a.py", "a = 2\n"), done())
        self.reviewer.will(approve("F1"))

    def will_build(self, *units):
        for name in units:
            self.implementer.will(write(f"{name}.py", f"{name} = 1\n"), done())
        self.reviewer.will(*[approve()] * (len(units) + 1))

    def finish(self, gate):
        assert gate.status == "approval_required", gate
        assert self.decide(gate).phase == "completed"


def planners_question(project):
    project.planner.will(plan(API, CLI))
    project.reviewer.will(approve())
    project.decide(project.follow(project.rolemux("plan", "answer", "job", "--answer", "CSV")))
    project.will_build("api", "cli")
    project.finish(project.resume())
    assert project.resumed("planner")


def plan_gate(project):
    assert project.decide_stored_gate().next_action == "advance"
    project.will_build("api", "cli")
    project.finish(project.resume())
    assert project.planner.requests == []


def half_done_plan(project):
    project.will_build("cli")
    project.finish(project.resume())
    assert project.resumed("implementer", "job--api") and len(project.implementer.requests) == 1


def question(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    project.finish(project.follow(project.rolemux("implement", "answer", "job", "--answer", "Two")))
    assert project.resumed("implementer") and "Two" in project.implementer.last_request.prompt


def stopped_in_a_fix(project):
    project.will_fix()
    project.finish(project.resume())
    assert project.resumed("implementer") and project.resumed("reviewer")
    assert "not three" in project.implementer.last_request.prompt
    assert "-a = 3\n+a = 2" in project.reviewer.last_request.prompt


def half_voted(project):
    project.provider.actor("member").will(approve())
    project.finish(project.rolemux("retry", "job"))
    assert project.resumed("member") and project.provider.request_count == 1


def last_gate(project):
    assert project.decide_stored_gate().phase == "completed"
    assert project.provider.request_count == 0


def completed(project):
    assert project.rolemux("undo", "job").exit_code == 0 and project.read("a.py") == "a = 1\n"
    assert project.rolemux("apply", "job").exit_code == 0


def rejected_review(project):
    project.write("a.py", "a = 2\n")
    project.reviewer.will(approve("F1"))
    project.finish(project.rolemux("review", "--id", "job"))
    assert project.resumed("reviewer") and "-a = 3\n+a = 2" in project.reviewer.last_request.prompt


def pulled(project):
    assert project.rolemux("apply", "job").exit_code == 0 and project.tasks_file("a.py") == "a = 3\n"
    project.will_fix()
    project.finish(project.resume())
    assert "not three" in project.implementer.last_request.prompt


def pulled_plan(project):
    assert project.rolemux("apply", "job").exit_code == 0
    project.will_build("cli")
    project.finish(project.resume())


def queued(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    assert project.rolemux("resume", "--all").exit_code == 0
    project.finish(project.rolemux("status", "job"))


def raced(project):
    assert [each["result"] for each in project.rolemux("compare", "job").candidates] == ["passed"] * 2
    last_gate(project)


def queued_race(project):
    for model, text in (("implementer", "a = 2\n"), ("member", "a = 3\n")):
        project.provider.actor(model).will(write("a.py", text), done())
    labels = {each["implementer"]: each["label"] for each in project.rolemux("compare", "job").candidates}
    project.reviewer.will(reply({"winner": labels["claude/implementer"]}), approve())
    project.finish(project.resume())
    assert len(project.provider.actor("member").requests) == 1


def recorded(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    assert project.rolemux("implement", "job").status == "implemented"
    implemented(project)


def implemented(project):
    project.reviewer.will(approve())
    project.finish(project.rolemux("code", "review", "job"))
    assert "-a = 1\n+a = 2" in project.reviewer.last_request.prompt


def fixed(project):
    project.reviewer.will(approve("F1"))
    project.finish(project.resume())
    assert project.resumed("reviewer") and "-a = 3\n+a = 2" in project.reviewer.last_request.prompt


def approved(project):
    assert project.rolemux("status", "job").phase == "completed"


def follow_up(project):
    (later,) = set(project.was) - {"job"}
    assert project.rolemux("approve", later, "--gate", project.was[later]["approval_id"], YES).exit_code == 0
    return later


def undone(project):
    assert project.read("a.py") == "a = 1\n"
    assert project.rolemux("apply", "job").exit_code == 0


def hand_edit(project):
    assert project.rolemux("status", "job").status == "review_needed"
    project.reviewer.will(approve())
    project.finish(project.resume())
    assert "+a = 2  # By hand" in project.reviewer.last_request.prompt


def out_of_rounds(project):
    assert project.rolemux("budget", "extend", "job", "--review-rounds", "1", YES).exit_code == 0
    stopped_in_a_fix(project)


def gate_with_evidence(project):
    assert "`test_calc.T.test_odd` fails" in project.rolemux("approval", "show", "job").report
    last_gate(project)


def dropped_file(project):
    assert project.git("show", "refs/rolemux-saved/job:stray.py") == "stray = 1\n"
    assert project.git("status", "--porcelain") == " M a.py\n"


def branchs_fix(project):
    last_gate(project)
    assert project.rolemux("commit", "job").branch == "mine"
    project.git("merge", "-q", "--ff-only", "mine")


def unheard_words(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    project.finish(project.resume())
    assert project.resumed("implementer") and project.implementer.last_request.history.count(WORDS) == 1


def stacked(project):
    last_gate(project)
    assert "`rolemux commit beneath`" in project.rolemux("commit", "job").error["message"]
    assert project.rolemux("commit", "beneath").changed_files == ["more.py"]


def followed(project):
    """The fix joins the same pull request, which is then merged."""
    record = json.loads(project.git("show", "refs/rolemux/tasks/job:task.json"))
    branch, pushed = "rolemux/job", record["following"]["commit"]
    project.git("push", "-q", "origin", f"{pushed}:refs/heads/{branch}")
    with pytest.MonkeyPatch.context() as monkeypatch, signed_in_github(monkeypatch) as github:
        github.folders["acme/widgets"] = Path(project.git("remote", "get-url", "origin").strip())
        github.open_pull("acme/widgets", branch)
        project.configure(f'[github]\napi_url = "{github.url}"\nrepository = "acme/widgets"')
        fix = follow_up(project)
        assert project.rolemux("pr", "job", "--follow", "--timeout", "0").status == "in_flight"
        assert len(github.pulls) == 1
    project.configure()
    project.git("checkout", "-q", "a.py")
    project.git("pull", "-q", "--ff-only", "origin", branch)
    assert project.git("rev-parse", "HEAD~").strip() == pushed
    return fix


def granted(project):
    assert read_grants(Workspace(project.root).repo).ports == (5432,)
    last_gate(project)


DOUBLED = {"a.py": "a = 2\n"}
BUILT = {"api.py": "api = 1\n", "cli.py": "cli = 1\n"}
MORE = {"a.py": "a = 2\n", "more.py": "more = 1\n"}
WITHOUT_THE_EDITS = {"a.py": long_file(first=2, last=1)}
# For each state, what carries it on, and what its commit then holds. The first may name a task to commit.
WAYS_ON = {
    "planners_question": (planners_question, BUILT),
    "plan_gate": (plan_gate, BUILT),
    "half_done_plan": (half_done_plan, BUILT),
    "integration_gate": (last_gate, BUILT),
    "question": (question, DOUBLED),
    "killed": (stopped_in_a_fix, DOUBLED),
    "halted": (stopped_in_a_fix, DOUBLED),
    "half_voted": (half_voted, DOUBLED),
    "code_gate": (last_gate, DOUBLED),
    "completed": (completed, DOUBLED),
    "rejected_review": (rejected_review, DOUBLED),
    "pulled": (pulled, DOUBLED),
    "pulled_plan": (pulled_plan, BUILT),
    "queued": (queued, DOUBLED),
    "worktree_gate": (last_gate, DOUBLED),
    "raced": (raced, DOUBLED),
    "signed": (completed, DOUBLED),
    "recorded": (recorded, DOUBLED),
    "implemented": (implemented, DOUBLED),
    "fixed": (fixed, DOUBLED),
    "out_of_rounds": (out_of_rounds, DOUBLED),
    "follow_up": (follow_up, MORE),
    "undone": (undone, DOUBLED),
    "unrelated_commit": (last_gate, DOUBLED),
    "scoped_commit": (last_gate, DOUBLED),
    "gate_on_edits": (last_gate, WITHOUT_THE_EDITS),
    "completed_on_edits": (approved, WITHOUT_THE_EDITS),
    "queued_race": (queued_race, DOUBLED),
    "completed_in_worktree": (approved, DOUBLED),
    "signed_in_worktree": (approved, DOUBLED),
    "hand_edit_in_worktree": (hand_edit, {"a.py": "a = 2  # By hand\n"}),
    "gate_with_evidence": (gate_with_evidence, MENDED),
    "dropped_file": (dropped_file, DOUBLED),
    "branchs_fix": (branchs_fix, DOUBLED),
    "unheard_words": (unheard_words, DOUBLED),
    "stacked": (stacked, DOUBLED),
    "granted": (granted, DOUBLED),
    "followed": (followed, DOUBLED),
}
for name in STORED_STATES - WAYS_ON.keys():
    WAYS_ON[name] = WAYS_ON[name.removesuffix("_in_worktree").removesuffix("_in_checkout")]


def stored_as(*states):
    cases = [(folder, state) for folder, state in STORED if state in states]
    assert {state for _, state in cases} == set(states)
    ids = [f"{folder.name}-{state}" for folder, state in cases]
    return pytest.mark.parametrize(("folder", "state"), cases, ids=ids)


@pytest.fixture
def stored(folder, state, tmp_path, provider):
    return Stored(tmp_path / "checkout", provider, folder, state)


def tips(project):
    listed = project.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/rolemux/tasks")
    return dict(line.split() for line in listed.splitlines())


def transitions(project, ref):
    return project.git("log", "--reverse", "--topo-order", "--format=%at %s", ref).splitlines()


def test_each_stored_state_has_a_way_on():
    assert set(WAYS_ON) == STORED_STATES | set(resting.STATES)


@stored_as(*STORED_STATES)
def test_looking_shows_the_same_and_rewrites_nothing(stored):
    before = stored.stored_state()

    assert lost(lasting(stored.was), storing.shown(stored)) == []
    for task, was in stored.was.items():
        for command in ("diff", "log", "usage"):
            assert stored.rolemux(command, task).exit_code == 0
        if "approval_id" in was:
            assert stored.rolemux("approval", "show", task).approval_id == was["approval_id"]
    assert stored.rolemux("trust").trusted is None and stored.rolemux("trust", "job").trusted is None

    assert stored.stored_state() == before


def lasting(statuses):
    """Wording may change, and so may the command that does the next action."""
    fields = ("status", "next_action", "review_round", "approval_id", "changed_files", "question", "findings")
    fields += ("evidence",)
    return {task: {name: was[name] for name in fields if name in was} for task, was in statuses.items()}


@stored_as(*STORED_STATES)
def test_it_is_carried_on_committed_and_shared_with_its_old_history(stored, state, tmp_path):
    if state.startswith("signed"):
        require_programs("ssh-keygen")
    carry_on, files = WAYS_ON[state]
    clone = resting.with_origin(stored, tmp_path)
    old = {ref: transitions(stored, ref) for ref in tips(stored)}

    task = carry_on(stored) or "job"
    committed = stored.rolemux("commit", task)
    assert committed.exit_code == 0, committed

    changed = stored.git("show", "--format=", "--name-only").split()
    assert {path: stored.git("show", f"HEAD:{path}") for path in changed} == files
    assert stored.rolemux("verify", "HEAD").exit_code == 0

    stored.git("push", "-q")
    assert stored.rolemux("push", *{"job", task, *stored.was.keys() & {"beneath"}}, YES).exit_code == 0
    clone.git("pull", "-q")
    assert clone.rolemux("pull").exit_code == 0

    assert clone.rolemux("status", task).phase == "completed"
    assert clone.rolemux("verify", "HEAD").exit_code == 0
    assert tips(clone) == tips(stored)
    assert {ref: transitions(clone, ref)[: len(was)] for ref, was in old.items()} == old


@stored_as("plan_gate")
def test_after_a_revision_the_reviewer_is_not_sent_the_units_that_it_had_seen(stored):
    stored.planner.will(plan(API, CLI, unit("docs")))
    stored.reviewer.will(approve("F1"))

    stored.decide_stored_gate("request_changes", "--feedback", "Add docs")
    gate = stored.resume()

    assert gate.approval_kind == "plan" and gate.approval_id != stored.was["job"]["approval_id"]
    assert stored.resumed("planner") and stored.resumed("reviewer")
    delta = stored.reviewer.last_request.prompt
    assert [name for name in ("api", "cli", "docs") if f"Instructions for {name}" in delta] == ["docs"]


@stored_as("code_gate", "code_gate_in_worktree")
def test_a_stored_gate_takes_a_request_for_changes(stored):
    stored.implementer.will(write("a.py", "a = 4\n"), done())
    stored.reviewer.will(approve("F1"))

    gate = stored.follow(stored.decide_stored_gate("request_changes", "--feedback", "Twice more"))

    assert stored.resumed("implementer") and stored.resumed("reviewer")
    assert stored.decide_stored_gate().code == "STALE_GATE"
    stored.finish(gate)


@stored_as("code_gate")
def test_a_stored_gate_does_not_pass_a_later_edit(stored):
    stored.write("a.py", "a = 'unseen'\n")

    assert stored.decide_stored_gate().status == "review_needed"


@stored_as("half_done_plan")
def test_a_clone_that_holds_the_old_state_is_only_behind(stored, tmp_path):
    clone = resting.with_origin(stored, tmp_path)
    stored.git("push", "-q", "origin", "refs/rolemux/*:refs/rolemux/*")
    assert clone.rolemux("pull").exit_code == 0 and tips(clone) == tips(stored)

    half_done_plan(stored)
    stored.rolemux("push", YES)

    assert [task["state"] for task in clone.rolemux("pull").tasks] == ["updated"]
    assert clone.rolemux("status", "job").phase == "completed"


@stored_as("signed", "signed_in_worktree")
@pytest.mark.needs("ssh-keygen")
def test_a_stored_signature_still_proves_its_change(stored):
    stored.rolemux("commit", "job")

    verified = stored.rolemux("verify", "HEAD~..", "--signers", SIGNERS, "--not-author")

    assert verified.exit_code == 0 and verified.commits[0]["approved_by"] == ["teammate@example.com"]


@stored_as("gate_on_edits", "completed_on_edits")
def test_the_edits_beneath_a_task_stay_uncommitted(stored, state):
    carry_on, _ = WAYS_ON[state]
    carry_on(stored)

    assert stored.rolemux("commit", "job").exit_code == 0

    assert stored.git("status", "--porcelain").splitlines() == [" M a.py", " M notes.txt", "?? draft.py"]
    assert stored.read("a.py") == long_file(first=2, last="'mine'")
    assert (stored.read("notes.txt"), stored.read("draft.py")) == ("The user's own edit\n", "draft = 1\n")


@stored_as("unrelated_commit", "unrelated_commit_in_worktree", "scoped_commit", "scoped_commit_in_worktree")
def test_a_task_lands_on_what_was_committed_meanwhile(stored):
    meanwhile = stored.git("rev-parse", "HEAD")
    last_gate(stored)

    assert stored.rolemux("commit", "job").exit_code == 0

    assert stored.git("rev-parse", "HEAD~") == meanwhile
    assert stored.git("status", "--porcelain") == ""


@stored_as("hand_edit_in_worktree")
def test_a_file_of_ones_own_in_a_stored_worktree_outlives_the_commit(stored):
    assert str(stored.old_worktree) in stored.git("worktree", "list")
    hand_edit(stored)

    assert stored.rolemux("commit", "job").exit_code == 0

    on_disk = [file.read_text() for file in stored.old_worktree.glob("todo.txt")]
    refs = stored.git("for-each-ref", "--format=%(refname)", "refs/rolemux-saved").split()
    saved = [stored.git("show", f"{ref}:todo.txt") for ref in refs]
    assert "The user's own file\n" in on_disk + saved
