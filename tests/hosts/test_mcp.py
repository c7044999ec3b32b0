"""`rolemux mcp` as the SDK's own client sees it. Detached workers reach a scripted model over HTTP."""

import asyncio
import json
import os
import sys
import threading

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from rolemux.hosts.mcp_server import WorkflowServer
from rolemux.hosts.mcp_tools import DIFF_PAGE
from tests.support.model_server import After, ModelServer, Reply, Write
from tests.support.project import Project, Result
from tests.support.scripted import approve, say, unit
from tests.support.waiting import PATIENCE_SECONDS

both_protocols = pytest.mark.parametrize("mode", ["auto", "legacy"])
DONE = Reply({"status": "done", "summary": "Done."})
APPROVED = Reply({"verdict": "approved", "summary": "Fine.", "resolved": [], "findings": []})


@pytest.fixture
def model(repository, home):
    with ModelServer() as server:
        roles = "".join(
            f'{role} = {{ provider = "local", model = "{role}" }}\n'
            for role in ("planner", "implementer", "reviewer")
        )
        (home / ".rolemux").mkdir()
        (home / ".rolemux/config.toml").write_text(
            f'pxpipe = false\n[providers.local]\nkind = "openai"\nbase_url = "{server.url}"\n'
            f"[profiles]\n{roles}"
        )
        yield server
        for task in repository.rolemux("list").tasks or ():
            repository.rolemux("cancel", task["id"])


def over_stdio(checkout, *options, **settings):
    arguments = ["-m", "rolemux", "mcp", "--repo", str(checkout.root), *options]
    return Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ)), **settings
    )


async def call(client, tool, progress=None, **arguments):
    answer = await client.call_tool(tool, arguments, progress_callback=progress)
    assert json.loads(answer.content[0].text) == answer.structured_content
    result = Result(0 if answer.structured_content["ok"] else 1, answer.content[0].text)
    result.is_error = answer.is_error
    return result


async def settled(client, result):
    while result.status == "in_flight":
        result = await call(client, "wait", id=result.id)
    return result


def in_process(project, tool, mode="auto", person=None, **arguments):
    """One call that starts no worker, so it needs no process of its own."""

    async def session():
        async with Client(WorkflowServer(0), mode=mode, elicitation_callback=person) as client:
            return await call(client, tool, **arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        return asyncio.run(session())


def answering(action="accept", meanwhile=lambda: None, **content):
    async def person(context, form):
        person.read.append(form.message)
        meanwhile()
        return ElicitResult(action=action, content=content or None)

    person.read = []
    return person


def test_a_host_without_a_shell_takes_a_task_through_a_question_and_a_request_for_changes(repository, model):
    question = Reply({"status": "needs_input", "question": "Which number?", "summary": ""})
    model.script("implementer", question, Write("a.py", "a = 2\n"), DONE, Write("a.py", "a = 3\n"), DONE)
    model.script("reviewer", APPROVED)
    person = answering(decision="request_changes", feedback="Make it 3")

    async def session():
        async with over_stdio(repository, mode="auto", elicitation_callback=person) as host:
            asked = await settled(host, await call(host, "run", task="Change a", scope="a.py", id="a"))
            assert (asked.question, asked.next_action, asked.is_error) == (
                "Which number?",
                "implement_answer",
                False,
            )
            answered = await settled(host, await call(host, "tell", id="a", text="Two"))
            assert answered.status == "approval_required"
            gate = await settled(host, await call(host, "resume", id="a"))
            assert gate.approval_id == answered.approval_id
            assert gate.json == repository.rolemux("wait", "a").json | {"command": gate.json["command"]}
            assert "+a = 2" in (await call(host, "show", id="a", view="diff")).diff
            return await settled(host, await call(host, "decide", id="a", gate=gate.approval_id))

    assert asyncio.run(session()).status == "fixed"
    assert "Make it 3" in model.asked("implementer")[-1].text and repository.read("a.py") == "a = 3\n"


def test_a_host_tells_reviews_and_commits_and_cannot_tell_its_way_past_a_gate(repository, model):
    model.script("implementer", Write("a.py", "a = 2\n"), DONE, Write("notes.txt", "two\n"), DONE)
    model.script("reviewer", *[APPROVED] * 4)

    async def session():
        async with over_stdio(repository) as host:
            gate = await settled(host, await call(host, "run", task="Change a", quick=True))
            assert (await call(host, "tell", text="More")).code == "CONFIRMATION_REQUIRED"
            assert (await call(host, "commit")).code == "WRONG_PHASE"
            repository.decide(gate)
            assert (await call(host, "commit")).changed_files == ["a.py"]
            follow_up = await settled(host, await call(host, "tell", text="Now the notes"))
            assert follow_up.id != gate.id and follow_up.changed_files == ["notes.txt"]
            assert (await settled(host, await call(host, "review"))).changed_files == ["notes.txt"]
            return await settled(host, await call(host, "review", target="HEAD"))

    assert asyncio.run(session()).changed_files == ["a.py"]


def test_a_plan_is_edited_only_on_the_persons_word(project):
    job = project.approved_plan(unit("one"))
    edit = "{summary: Less, complexity: small, units: [{id: two, objective: This, scope: [two.py]}]}"

    assert in_process(project, "edit_plan", id=job, plan=edit).code == "CONFIRMATION_REQUIRED"
    assert in_process(project, "edit_plan", id=job, plan=edit, human_confirmed=True).approval_kind == "plan"


def test_a_slow_model_outlasts_the_call_and_the_server_and_can_be_cancelled_and_retried(repository, model):
    asked, released, progress = threading.Event(), threading.Event(), []
    slowly = After(lambda: (asked.set(), released.wait(PATIENCE_SECONDS)), DONE)
    model.script("implementer", slowly, Write("a.py", "a = 2\n"), DONE)

    async def hear(seconds, total, message):
        progress.append(message)

    async def sessions():
        async with over_stdio(repository, "--wait", "0.5", mode="legacy") as host:
            begun = await call(host, "run", task="Change a", scope="a.py", id="a")
            assert (begun.status, begun.next_action, begun.is_error) == ("in_flight", "wait", False)
            assert await asyncio.to_thread(asked.wait, PATIENCE_SECONDS)
            while not progress:
                assert (await call(host, "wait", hear, id="a")).status == "in_flight"
        assert progress.pop().startswith("a implementer: ")
        progress.clear()
        async with over_stdio(repository, "--wait", "0.5", mode="auto") as host:
            while not progress:
                assert (await call(host, "wait", hear, id="a")).status == "in_flight"
            cancelled = await call(host, "cancel", id="a")
            assert (cancelled.failure["code"], cancelled.next_action) == ("INTERRUPTED", "retry")
            released.set()
            return await settled(host, await call(host, "retry", id="a"))

    assert asyncio.run(sessions()).status == "implemented"


@both_protocols
def test_the_persons_form_decides_whatever_the_arguments_say(project, mode):
    gate = project.at_gate()
    claim = {"id": gate.id, "gate": gate.approval_id, "decision": "approve", "human_confirmed": True}
    hesitant = answering(decision="discuss", feedback="Ask the team")

    assert in_process(project, "decide", mode, hesitant, **claim).status == "approval_required"
    assert in_process(project, "decide", mode, answering("decline"), **claim).code == "CONFIRMATION_REQUIRED"
    assert in_process(project, "decide", mode, answering("cancel"), **claim).code == "CONFIRMATION_REQUIRED"
    assert in_process(project, "decide", mode, answering(decision="yes"), **claim).is_error
    assert "Ask the team" in in_process(project, "show", mode, id=gate.id, view="report").report
    assert len(hesitant.read) == 1 and f"Gate {gate.approval_id}" in hesitant.read[0]

    approved = in_process(
        project, "decide", mode, answering(decision="approve"), **claim | {"decision": "discuss"}
    )
    assert approved.phase == "completed"


@both_protocols
def test_without_elicitation_a_decision_needs_human_confirmed(project, mode):
    gate = project.at_gate()
    claim = {"id": gate.id, "gate": gate.approval_id, "decision": "approve"}

    assert in_process(project, "decide", mode, **claim).code == "CONFIRMATION_REQUIRED"
    assert project.rolemux("status", gate.id).status == "approval_required"
    assert in_process(project, "decide", mode, **claim, human_confirmed=True).phase == "completed"


@both_protocols
def test_a_form_does_not_approve_the_gate_that_replaced_its_own(project, mode):
    gate = project.at_gate()

    def replace_the_gate():
        project.write("a.py", "a = 3\n")
        project.reviewer.will(approve())
        assert project.rolemux("code", "review", gate.id).approval_id != gate.approval_id

    person = answering(meanwhile=replace_the_gate, decision="approve")

    assert in_process(project, "decide", mode, person, id=gate.id, gate=gate.approval_id).code == "STALE_GATE"
    assert project.rolemux("status", gate.id).status == "approval_required"


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "words"),
    [
        ("wait", {"id": "nothing"}, "UNKNOWN_TASK", "no task 'nothing'"),
        ("run", {"task": "x", "scope": "../up"}, "BAD_SCOPE", "../up"),
        ("run", {"task": "x", "resume": "a"}, "USAGE", "no argument 'resume'"),
        ("resume", {"id": "nothing"}, "UNKNOWN_TASK", "no task 'nothing'"),
        ("run", {"task": "x", "scope": "a.py", "check": ["true"]}, "USAGE", "Did you mean 'checks'?"),
        ("tell", {"id": "a"}, "USAGE", "text: Field required"),
        ("show", {"view": "diff"}, "USAGE", "needs an `id`"),
        ("frobnicate", {}, "USAGE", "frobnicate"),
    ],
)
def test_an_error_is_the_command_lines_json(project, tool, arguments, code, words):
    refused = in_process(project, tool, **arguments)

    assert (refused.is_error, refused.code, project.stored_state()) == (True, code, "")
    assert words in refused.error["message"]


def test_a_worker_can_look_but_change_nothing(project, monkeypatch):
    gate, person = project.at_gate(), answering(decision="approve")
    monkeypatch.setenv("ROLEMUX_WORKER", "1")

    assert in_process(project, "decide", person=person, id=gate.id, gate=gate.approval_id).code == "WORKER"
    assert in_process(project, "run", task="More", scope="a.py").code == "WORKER"
    assert in_process(project, "cancel", id=gate.id, abandon=True).code == "WORKER"
    assert [task["status"] for task in in_process(project, "show").tasks] == ["approval_required"]
    assert not person.read


def test_a_long_diff_comes_in_pages_even_if_it_is_not_utf8(project):
    gate = project.at_gate(files={"a.py": b"# caf\xe9\n" + b"line = 1\n" * (DIFF_PAGE // 8)})

    first = in_process(project, "show", id=gate.id, view="diff")
    last = in_process(project, "show", id=gate.id, view="diff", offset=first.next_offset)

    assert first.diff + last.diff == project.rolemux("diff", gate.id).diff.replace("\udce9", "?")
    assert last.next_offset is None


def test_a_plan_can_be_read_and_abandoned(project):
    job = project.approved_plan(unit("one"))

    assert in_process(project, "show", id=job, view="plan").units[0]["instructions"] == "Instructions for one"
    assert in_process(project, "cancel", id=job, abandon=True).phase == "abandoned"


def test_a_task_that_asks_for_a_worktree_leaves_the_checkout_alone(repository, model):
    model.script("implementer", Write("a.py", "a = 2\n"), DONE)
    model.script("reviewer", APPROVED)

    async def session():
        async with over_stdio(repository) as host:
            return await settled(host, await call(host, "run", task="Do", scope="a.py", worktree=True))

    gate = asyncio.run(session())

    assert (gate.status, repository.read("a.py")) == ("approval_required", "a = 1\n")
    assert Project(gate.worktree).read("a.py") == "a = 2\n"


def test_a_host_reads_the_inbox_and_part_of_a_diff_asks_and_has_a_file_dropped(project):
    gate = project.at_gate("Two", "--id", "two", scope="a.py,c.py", files={"a.py": "a = 2\n", "c.py": "c\n"})
    project.implementer.will(say("It is scratch."))
    person = answering(decision="approve")

    assert [task["state"] for task in in_process(project, "show", view="inbox").tasks] == ["needs you"]
    assert in_process(project, "show", id="tw", view="diff", paths=["c.py"]).changed_files == ["c.py"]
    assert in_process(project, "ask", id="two", question="Why c.py?").answer == "It is scratch."
    dropping = {"id": "two", "gate": gate.approval_id, "drop": ["c.py"]}
    assert in_process(project, "decide", **dropping, decision="approve").code == "CONFIRMATION_REQUIRED"
    approved = in_process(project, "decide", person=person, **dropping)

    assert (approved.state, approved.changed_files) == ("ready to commit", ["a.py"])
    assert person.read[0].startswith("This approves two without c.py.")


def test_a_branch_is_reviewed_and_mended_by_a_detached_process(repository, model):
    repository.git("switch", "-qc", "mine")
    repository.commit({"a.py": "a = 2\n"})
    finding = {"severity": "major", "message": "Make it three"}
    rejected = {"verdict": "changes_requested", "summary": "No.", "resolved": [], "findings": [finding]}
    mended = {"verdict": "approved", "summary": "Fine.", "resolved": ["F1"], "findings": []}
    model.script("reviewer", Reply(rejected), Reply(mended))
    model.script("implementer", Write("a.py", "a = 3\n"), DONE)

    async def session():
        async with over_stdio(repository) as host:
            return await settled(host, await call(host, "review", target="mine", fix=True))

    gate = asyncio.run(session())

    assert (gate.status, gate.review_round, repository.read("a.py")) == ("approval_required", 2, "a = 2\n")
    assert "+a = 3" in repository.rolemux("diff").diff
