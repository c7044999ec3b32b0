"""Tasks left in each state where one can rest, and how such a repository is stored and restored.

A state is a function that leaves a task named "job" there. It returns the checkout, if that is another one.
"""

import json
import multiprocessing
import os
import signal
from pathlib import Path

from msgspec.structs import replace

from rolemux.gitstore.local_record import read_local, update_local
from rolemux.workspace.workspace import Workspace
from tests.signing.conftest import SIGNERS, Keys
from tests.support.project import Project
from tests.support.scripted import approve, ask, done, fail, meanwhile, plan, reject, reply, unit, write

YES = "--human-confirmed"
PANEL = '[[panel]]\nprovider = "claude"\nmodel = "member"'
QUICK = ("run", "Double a", "--scope", "a.py", "--id", "job")

# One unit sets every field and the other only those it must, since digests are made from both kinds.
API = unit(
    "api",
    context_group="core",
    context_files=["notes.txt"],
    acceptance=["It is naïve, and says “1”"],
    checks=["test -s api.py"],
    generate=["true"],
    estimated_minutes=20,
)
CLI = unit("cli", after=["api"])


def planners_question(project):
    project.planner.will(ask("CSV or JSON?"))
    project.rolemux("run", "The whole job", "--id", "job")


def plan_gate(project):
    project.planner.will(plan(API, CLI))
    project.reviewer.will(approve())
    project.rolemux("run", "The whole job", "--id", "job")


def half_done_plan(project):
    project.approved_plan(API, {**CLI, "context_group": "core"})
    project.approved_unit("job", "api")


def integration_gate(project):
    half_done_plan(project)
    project.approved_unit("job", "cli")
    project.reviewer.will(approve())
    project.rolemux("work", "integrate", "job")


def question(project):
    project.implementer.will(write("a.py", "a = 0\n"), ask("Two or three?"))
    project.rolemux(*QUICK)


def killed(project):
    die = meanwhile(lambda: os.kill(os.getpid(), signal.SIGKILL))
    project.implementer.will(write("a.py", "a = 3\n"), done(), write("a.py", "a = \n"), die)
    project.reviewer.will(reject("not three"))
    command = multiprocessing.get_context("fork").Process(target=project.rolemux, args=QUICK)
    command.start()
    command.join()
    assert command.exitcode == -signal.SIGKILL


def halted(project):
    project.implementer.will(write("a.py", "a = 3\n"), done(), fail("RATE_LIMITED", retry_at=1_700_000_000))
    project.reviewer.will(reject("not three"))
    project.rolemux(*QUICK)


def half_voted(project):
    project.configure(PANEL)
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(approve())
    project.provider.actor("member").will(fail("AUTH_REQUIRED"))
    project.rolemux(*QUICK)


def code_gate(project):
    project.write("notes.txt", "The user's own edit\n")
    project.at_gate("Double a", "--id", "job")


def completed(project):
    project.decide(project.at_gate("Double a", "--id", "job"))


def rejected_review(project):
    project.write("a.py", "a = 3\n")
    project.reviewer.will(reject("not three"))
    project.rolemux("review", "--id", "job")


def pulled(project):
    halted(project)
    return _trusting_clone(project)


def pulled_plan(project):
    half_done_plan(project)
    return _trusting_clone(project)


def queued(project):
    project.rolemux(*QUICK, "--later")
    _as_if_moved(project)


def worktree_gate(project):
    project.at_gate("Double a", "--id", "job", "--worktree")
    _as_if_moved(project)


def raced(project):
    for model, text in (("implementer", "a = 2\n"), ("member", "a = 3\n")):
        project.provider.actor(model).will(write("a.py", text), done())
    project.rolemux(*QUICK, "--later", "--implementer=claude/implementer", "--implementer=claude/member")
    labels = {each["implementer"]: each["label"] for each in project.rolemux("compare", "job").candidates}
    project.reviewer.will(reply({"winner": labels["claude/implementer"]}), approve())
    project.rolemux("resume", "job")
    _as_if_moved(project)


def signed(project):
    project.commit({SIGNERS: Keys(Path.home()).ssh(project, "teammate")})
    gate = project.at_gate("Double a", "--id", "job")
    assert project.rolemux("approve", "--gate", gate.approval_id, "--sign", YES).signature


def _as_if_moved(project):
    """A worktree's record holds paths, and a restored repository lies somewhere else."""
    workspace = Workspace(project.root)

    def moved(local):
        path = local.worktree.path and "/moved/worktree"
        return replace(local, worktree=replace(local.worktree, checkout="/moved/checkout", path=path))

    for task in workspace.tasks.ids():
        if worktree := read_local(workspace.repo, task).worktree:
            if os.path.isdir(worktree.path):
                project.git("worktree", "remove", "--force", "--force", worktree.path)
            update_local(workspace.repo, task, moved)
    project.git("prune")


STATES = (
    planners_question,
    plan_gate,
    half_done_plan,
    integration_gate,
    question,
    killed,
    halted,
    half_voted,
    code_gate,
    completed,
    rejected_review,
    pulled,
    pulled_plan,
    queued,
    worktree_gate,
    raced,
    signed,
)


def with_origin(project, folder):
    """Gives `project` an origin that has its main branch, and returns a clone of that."""
    project.git("init", "-q", "--bare", folder / "origin.git")
    project.git("remote", "add", "origin", folder / "origin.git")
    project.git("push", "-qu", "origin", "main")
    project.git("clone", "-q", folder / "origin.git", folder / "clone")
    return Project(folder / "clone", project.provider)


def _trusting_clone(project):
    clone = with_origin(project, Path.home())
    assert project.rolemux("push", YES).exit_code == 0
    for command in (["pull"], ["trust", YES], ["trust", "job", YES]):
        assert clone.rolemux(*command).exit_code == 0
    return clone


def shown(project):
    """What `status` says of each task, less the paths of this machine."""
    tasks = sorted(task["id"] for task in project.rolemux("list").tasks)
    results = {task: project.rolemux("status", task, "--full").json["result"] for task in tasks}
    for result in results.values():
        result.pop("artifact_path", None)
        result.pop("worktree", None)
    return results


def store(state, project, folder):
    """Writes STATE.bundle, with the working tree as a branch of its own, and STATE.json."""
    for model in ("planner", "implementer", "reviewer", "member"):
        project.provider.actor(model).name = f"stored-{model}"  # No new session then has a stored id.
    project.commit({".rolemux.toml": 'checks = ["test -s a.py"]\n'})
    assert project.rolemux("trust", YES).exit_code == 0
    checkout = state(project) or project

    trust = json.loads((Path.home() / ".rolemux" / "trust.json").read_text())
    stored = {"trust": trust[str(checkout.root / ".rolemux.toml")], "status": shown(checkout)}
    checkout.git("switch", "-qc", "working-tree")
    checkout.git("add", "-A")
    checkout.git("commit", "-qm", "The working tree", "--allow-empty")
    everything = json.dumps(stored) + checkout.git("cat-file", "--batch-all-objects", "--batch")
    assert str(project.root) not in everything and str(Path.home()) not in everything

    folder.mkdir(exist_ok=True)
    refs = ("--branches", "--glob=refs/rolemux/*", "--glob=refs/rolemux-local/*")
    checkout.git("bundle", "create", "-q", folder / f"{state.__name__}.bundle", *refs)
    (folder / f"{state.__name__}.json").write_text(json.dumps(stored, indent=1) + "\n")


def restore(name, project, folder):
    """Fills an empty folder, and the provider's sessions. Returns what `shown` gave when it was stored."""
    project.git("init", "-q")
    project.git("fetch", "-q", "--update-head-ok", folder / f"{name}.bundle", "refs/*:refs/*")
    project.git("reset", "-q", "--hard")
    project.git("restore", "--source", "working-tree", ".")
    stored = json.loads((folder / f"{name}.json").read_text())
    project.configure()
    trust = {str(project.root / ".rolemux.toml"): stored["trust"]}
    (Path.home() / ".rolemux" / "trust.json").write_text(json.dumps(trust))
    for status in stored["status"].values():
        project.provider.sessions.update({each["id"]: [] for each in status.get("sessions", {}).values()})
    return stored["status"]
