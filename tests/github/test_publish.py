import os
import re
import signal
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from tests.support.github_server import TOKEN
from tests.support.project import Project
from tests.support.scripted import approve, done, in_the_tree, meanwhile, plan, unit, write


def worktrees(project):
    """How many there are, without those of tasks."""
    listing = project.git("worktree", "list", "--porcelain")
    return listing.count("worktree /") - listing.count("/.rolemux/worktrees/")


def test_publish_comment_sync_fix_review_publish_and_approve_use_one_pull_request(hub, project, github):
    project.write("notes.txt", "staged\n")
    project.git("add", "notes.txt")
    before = project.users_state()

    first = hub.published("Change a, please")
    task = first.id
    assert first.pull_request_url.endswith("/acme/widgets/pull/1")
    assert hub.pull.draft and "Do not merge" in hub.pull.body and "do not merge" in hub.pull.title
    assert "+a = 2" in hub.shown() and hub.shown() == hub.reviewed_change(task)
    first_round = hub.remote.git("rev-parse", hub.pull.head)

    github.comment_inline("Make it three.")
    hub.will_fix("a = 3\n")
    assert hub.sync(task).status == "fixed"
    assert "Change a, please" in project.implementer.last_request.history
    gate = hub.reviewed(task, "F1")

    assert hub.publish(task).pull_request_url == first.pull_request_url
    assert "+a = 3" in hub.shown() and hub.shown() == hub.reviewed_change(task)
    assert hub.remote.git("rev-parse", f"{hub.pull.head}^") == first_round
    assert gate.approval_id in hub.pull.body

    approved = project.decide(gate)
    assert (approved.phase, approved.advisories, approved.pull_request_url) == ("completed", {}, None)
    assert [pull.state for pull in github.pulls] == ["closed"]
    assert hub.branches == ["main"]
    assert (project.users_state(), worktrees(project), project.read("a.py")) == (before, 1, "a = 3\n")


def test_publishing_again_changes_nothing(hub, project, github):
    task = hub.published().id
    state = project.stored_state(), hub.remote.git("for-each-ref")

    assert hub.publish(task).exit_code == 0

    assert (project.stored_state(), hub.remote.git("for-each-ref")) == state
    assert github.asked.count("pulls/create") == 1 and "pulls/update" not in github.asked
    assert hub.pull.head in hub.branches and project.rolemux("status", task).pull_request_url


def test_the_remote_gains_nothing_else_of_the_users(hub, project):
    project.git("config", "push.followTags", "true")
    project.git("tag", "-am", "PRIVATE tag", "mine")
    project.commit({"dropped.txt": "PRIVATE and force-pushed away\n"})
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    project.commit({"unpushed.txt": "PRIVATE commit\n"}, "PRIVATE subject")
    project.write("src/b.py", "PRIVATE edit in the scope\n")
    project.implementer.will(write("PRIVATE.txt", "PRIVATE\n", reported=False))

    task = hub.published(
        f"Use {TOKEN} in {project.root}/a.py", "--check", f"ls {project.root}", scope="a.py,src"
    ).id

    published = hub.everything_on_the_remote() + hub.pull.body
    assert "a = 2" in published and "1 file changed outside the scope" in published
    assert not [secret for secret in ("PRIVATE", TOKEN, str(project.root)) if secret in published]
    assert hub.shown() == hub.reviewed_change(task)
    assert hub.remote.git("show", f"{hub.pull.head}:notes.txt") == "notes\n"


def test_a_before_that_the_remote_lacks_is_named_and_needs_a_person(hub, project, github):
    project.write("a.py", "a = 1\nmine = True\n")
    task = project.at_gate(files={"a.py": "a = 2\nmine = True\n"}).id

    refused = hub.publish(task)
    assert (refused.exit_code, refused.code) == (2, "CONFIRMATION_REQUIRED")
    assert "a.py" in refused.error["message"] and "cannot be undone" in refused.error["message"]
    assert "mine" not in hub.everything_on_the_remote() and not github.pulls

    assert hub.publish(task, "--human-confirmed").exit_code == 0
    assert " mine = True" in hub.shown() and "+mine" not in hub.shown()
    assert hub.publish(task).exit_code == 0


def test_a_later_round_may_take_up_files_that_the_base_lacks_and_drop_others(hub, project):
    project.commit({"src/unpushed.py": "old\n"})
    gate = hub.published(scope="a.py,src", files={"a.py": "a = 2\n", "src/new.py": "new\n"})
    first_round = hub.remote.git("rev-parse", hub.pull.head)
    undo = [write("a.py", "a = 1\n"), meanwhile((project.root / "src/new.py").unlink)]
    project.implementer.will(*undo, write("src/unpushed.py", "changed\n"), done())
    project.decide(gate, "request_changes", "The other file.")
    hub.reviewed(gate.id, "F1")

    assert "src/unpushed.py" in hub.publish(gate.id).error["message"]
    hub.publish(gate.id, "--human-confirmed")

    assert hub.shown("--name-status") == "M\tsrc/unpushed.py\n"
    assert hub.shown() == hub.reviewed_change(gate.id)
    assert hub.remote.git("rev-parse", f"{hub.pull.head}^") == first_round


def test_every_kind_of_change_shows_exactly(hub, project):
    project.commit({"src/gone.py": "gone\n", "src/was-a-file": "x\n", "src/in-the-way": "y\n"})
    project.git("push", "-q", "origin", "HEAD:main")
    (project.root / "src/in-the-way").unlink()
    project.git("sparse-checkout", "set", "--sparse-index", "src")

    def rearrange(root):
        (root / "src/gone.py").rename(root / "src/moved\n.py")
        (root / "src/was-a-file").unlink()
        (root / "src/b.py").chmod(0o755)
        (root / "src/link").symlink_to("b.py")

    project.implementer.will(in_the_tree(rearrange))
    files = {"src/was-a-file/x": "1\n", "src/in-the-way/y": "2\n", "src/bild ü.png": b"\x89PNG\0\xff"}
    task = hub.published(scope="src", files=files).id

    assert len(hub.shown("--name-only", "--no-renames").splitlines()) == 8
    assert hub.shown("--binary") == hub.reviewed_change(task, "--binary")
    hub.remote.git("fsck", "--strict")


def test_a_remote_that_has_moved_on_or_is_empty_will_do(hub, project, github):
    task = project.at_gate(scope="new.py", files={"new.py": "new\n"}).id
    other = hub.second_clone()
    other.commit({"theirs.txt": "theirs\n"})
    other.git("push", "-q")
    hub.publish(task)
    assert hub.remote.git("merge-base", "main", hub.pull.base) == project.git("rev-parse", "HEAD")

    hub.remote = hub.add_repository("acme/empty")
    project.git("remote", "set-url", "origin", str(hub.remote.root))
    hub.configure(repository="acme/empty")
    hub.published(scope="other.py", files={"other.py": "other\n"})
    assert hub.remote.git("ls-tree", "-r", "--name-only", hub.pull.head) == "other.py\n"


def test_a_commit_made_on_github_is_kept_in_history_and_out_of_the_diff(hub):
    task = hub.published().id
    other = hub.second_clone()
    other.git("switch", "-q", hub.pull.head)
    other.commit({"a.py": "a = 'suggested'\n"}, "Apply suggestion")
    other.git("push", "-q")
    hub.pull.base = "main"

    assert "COMMIT_NOT_IMPORTED" in hub.publish(task).advisories
    assert hub.pull.base != "main" and hub.shown() == hub.reviewed_change(task)
    assert "Apply suggestion" in hub.remote.git("log", hub.pull.head)


def test_a_pull_request_closed_by_hand_is_reopened_or_else_replaced(hub, github):
    task = hub.published().id
    hub.pull.state = "closed"
    hub.publish(task)
    assert [pull.state for pull in github.pulls] == ["open"]

    hub.pull.state = "closed"
    hub.remote.git("branch", "-D", hub.pull.head)
    assert hub.publish(task).pull_request_url.endswith("/pull/2")
    assert hub.shown() == hub.reviewed_change(task)


def test_words_from_a_model_stay_text(hub, project):
    said = "```\n@octocat closes #12 <img src=x> ![](http://127.0.0.1/x) \x1b[2J\n````\n" + "`" * 70_000
    project.implementer.will(write("a.py", "a = 2\n"), done(said))
    gate = hub.reviewed(project.implemented("Ask @team about <b>this</b>", "--id", "fix"))

    hub.publish(gate.id)

    outside_code = re.sub(r"(?s)<pre>.*?</pre>", "", MarkdownIt().render(hub.pull.body))
    assert "octocat" in hub.pull.body and "octocat" not in outside_code and "team" not in outside_code
    assert not re.search(r"@\w|#\d|\x1b", hub.pull.title + hub.pull.body)
    assert "[skip ci]" in hub.remote.git("log", "-1", hub.pull.head)


@pytest.mark.confined
def test_none_of_the_users_hooks_runs_beside_the_unapproved_change(hub, project, tmp_path):
    ran = tmp_path / "ran"
    for hook in ("post-checkout", "pre-commit", "commit-msg", "post-commit", "post-index-change", "pre-push"):
        project.hook(hook, f"echo {hook} >> {ran}")

    gate = project.at_gate()
    assert hub.publish(gate.id).code == "CONFIRMATION_REQUIRED"
    assert hub.publish(gate.id, "--human-confirmed").exit_code == 0
    project.decide(gate)

    assert not ran.exists() and hub.branches == ["main"]


def test_a_side_worktree_left_by_a_kill_is_removed_and_the_users_own_stay(hub, project, tmp_path):
    project.git("worktree", "add", "-q", "--detach", str(tmp_path / "unplugged"))
    os.rename(tmp_path / "unplugged", tmp_path / "elsewhere")
    task = project.at_gate().id
    killed_inside = """
import os, pathlib
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.review_branches import side_worktree
with side_worktree(Repository(pathlib.Path.cwd()), "HEAD"):
    os.kill(os.getpid(), 9)"""
    assert (
        subprocess.run([sys.executable, "-c", killed_inside], cwd=project.root).returncode == -signal.SIGKILL
    )
    side = project.root / ".git/rolemux/rolemux-side-worktree"
    assert worktrees(project) == 3 and os.listdir(side) == [".git"]

    assert hub.publish(task).exit_code == 0

    assert worktrees(project) == 2 and not side.exists()


def test_publish_works_from_a_linked_worktree(hub, project, tmp_path):
    project.git("worktree", "add", "-q", "--detach", str(tmp_path / "linked"))
    hub.project = Project(tmp_path / "linked", project.provider)

    assert hub.reviewed_change(hub.published().id) == hub.shown()
    assert worktrees(project) == 2


def test_only_what_an_open_gate_shows_is_published(hub, project, github, monkeypatch):
    assert hub.publish(project.started("Not yet")).code == "WRONG_PHASE"
    task = project.at_gate().id
    assert hub.sync(task).code == "NOT_PUBLISHED"
    project.write("a.py", "a = 'unreviewed'\n")
    assert hub.publish(task).exit_code == 4

    monkeypatch.setenv("ROLEMUX_WORKER", "1")
    assert (hub.publish(task).code, hub.sync(task).code) == ("WORKER", "WORKER")
    assert github.asked == [] and hub.branches == ["main"]


def test_a_plan_has_one_pull_request_for_the_plan_and_one_for_its_code(hub, project, github):
    project.planner.will(plan(unit("api", checks=["true"]), complexity="small"))
    project.reviewer.will(approve())
    project.rolemux("run", "The whole job", "--id", "job")
    hub.publish("job")
    assert hub.shown("--name-status") == "A\tjob.plan.md\n" and "Instructions for api" in hub.shown()

    github.comment_inline("Say more.", path="job.plan.md", line=6, diff_hunk="@@ -0,0 +6 @@\n+> Build api")
    project.planner.will(plan(unit("api", instructions="More."), complexity="small"))
    assert hub.sync("job").status == "revised"
    assert "job.plan.md:6:\n> > Build api\nSay more." in project.planner.last_request.prompt
    project.reviewer.will(approve())
    project.rolemux("plan", "review", "job")
    project.decide(hub.publish("job"))
    assert hub.pull.state == "closed" and hub.branches == ["main"]

    project.approved_unit("job", "api")
    project.rolemux("work", "integrate", "job")
    hub.publish("job")
    assert hub.shown("--name-status") == "A\tapi.py\n"
    github.comment("Make it two.")
    project.implementer.will(write("api.py", "api = 2\n"), done())
    assert hub.sync("job").next_action == "work_integrate"
    assert "More." in project.implementer.last_request.history
    project.reviewer.will(approve("F1"))

    assert project.decide(project.rolemux("work", "integrate", "job")).phase == "completed"
    assert [pull.state for pull in github.pulls] == ["closed", "closed"] and hub.branches == ["main"]


def test_the_description_tells_the_story_and_what_was_not_verified(project, hub):
    project.implementer.will(write("a.py", "a = 2\n"), done(description="It counts.", caveats=["No mypy."]))
    project.reviewer.will(approve())
    gate = project.rolemux("run", "Change a", "--scope", "a.py")

    project.rolemux("approval", "publish", gate.id, "--human-confirmed")

    assert all(text in hub.pull.body for text in ("It counts.", "- No mypy.", "No checks were run"))
