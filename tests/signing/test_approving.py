"""Each way of approving can sign, and what is signed says how the change came about."""

import hashlib
import json

import pytest

from rolemux.proof.signatures import is_signed_unasked
from rolemux.workspace.workspace import Workspace
from tests.hosts.test_mcp import in_process
from tests.sandbox.world import working_sandbox
from tests.signing.conftest import approved, broken, listing
from tests.support.machine import how_checks_run
from tests.support.scripted import approve, done, plan, unit, write
from tests.tui.test_watch import watch


def statement(project, signature):
    return json.loads(project.git("show", f"{signature}:statement.json"))


def signatures(project):
    return project.git("rev-list", "--max-parents=0", "--glob=refs/rolemux/signature[s]").split()


def test_the_statement_binds_the_content_and_holds_neither_it_nor_the_tasks_text(author, keys):
    keys.ssh(author, "lead")
    files = {"a.py": "a = 'a private value'\n", "logo.bin": b"\0\1"}
    gate = author.at_gate(
        "Some private words", "--id", "fix", "--check", "true", scope="a.py,logo.bin", files=files
    )
    before = author.users_state()

    said = statement(author, approved(author, gate, "--sign").signature)

    assert author.users_state() == before
    assert said["_type"] == "https://in-toto.io/Statement/v1" and "private" not in json.dumps(said)
    assert said["subject"] == [
        {"name": name, "digest": {"sha256": hashlib.sha256((author.root / name).read_bytes()).hexdigest()}}
        for name in files
    ]
    predicate = said["predicate"]
    assert predicate["root_commit"] == author.git("rev-list", "--max-parents=0", "HEAD").strip()
    assert predicate["evidence"] == {"new_tests": "none", "old_tests": "unchanged"}
    assert predicate["checks"] == [{"command": "true", "exit_code": 0, "ran": how_checks_run()}]
    assert predicate["models"] == {"implementer": ["claude/implementer"], "code_reviewer": ["codex/reviewer"]}
    assert [each["verdict"] for each in predicate["verdicts"]] == ["approved"]
    assert (predicate["unreviewed_files"], predicate["plan"]) == (["logo.bin"], "none")


def test_the_statement_names_the_edits_that_only_the_person_saw(author, keys):
    keys.ssh(author, "lead")
    gate = author.at_gate()
    author.write("a.py", "a = 3\n")

    said = statement(author, approved(author, gate, "--sign", "--with-edits").signature)

    assert said["subject"][0]["digest"]["sha256"] == hashlib.sha256(b"a = 3\n").hexdigest()
    assert said["predicate"]["person_only_files"] == said["predicate"]["unreviewed_files"] == ["a.py"]


def test_a_dropped_file_is_no_subject_of_the_statement(author, keys):
    keys.ssh(author, "lead")
    gate = author.at_gate(scope="*.py", files={"a.py": "a = 2\n", "stray.py": "x = 1\n"})

    said = statement(author, approved(author, gate, "--sign", "--drop", "stray.py").signature)

    assert [each["name"] for each in said["subject"]] == ["a.py"]
    assert author.rolemux("commit").changed_files == ["a.py"]
    assert "rolemux commit" not in author.printed("approve", gate.id, "--sign", "--human-confirmed")[1]


def test_approve_goes_on_after_a_plans_gate_and_signs_at_the_last(author, keys):
    listing(author, keys.ssh(author, "lead"))
    author.planner.will(plan(unit("one")))
    author.implementer.will(write("one.py", "one = 1\n"), done())
    author.reviewer.will(approve(), approve(), approve())

    last_gate = approved(author, author.rolemux("run", "The whole job", "--id", "job"), "--sign")
    assert last_gate.approval_kind == "code" and "NOT_SIGNED" in last_gate.advisories
    finished = approved(author, last_gate, "--sign")

    assert statement(author, finished.signature)["predicate"]["plan"] == "approved_by_person"
    author.rolemux("commit", "job")
    assert broken(author) == []


def test_a_statement_says_that_no_person_read_a_plan_that_its_reviewer_passed(author, keys):
    working_sandbox()
    listing(author, keys.ssh(author, "lead"))
    author.planner.will(plan(unit("one")))
    author.implementer.will(write("one.py", "one = 1\n"), done())
    author.reviewer.will(approve(), approve(), approve())

    finished = approved(author, author.rolemux("run", "The whole job", "--approve-plan"), "--sign")

    assert statement(author, finished.signature)["predicate"]["plan"] == "not_read_by_person"
    author.rolemux("commit")
    assert broken(author) == []


def test_off_a_terminal_approve_needs_the_gate_and_a_person(author):
    gate = author.at_gate()

    for flags in ([], ["--human-confirmed"], ["--gate", gate.approval_id]):
        assert author.rolemux("approve", gate.id, *flags).code == "CONFIRMATION_REQUIRED"
    assert author.rolemux("approve", gate.id, "--gate", "code-9", "--human-confirmed").code == "STALE_GATE"
    assert author.rolemux("approve", author.started("Not yet", scope="src")).code == "WRONG_PHASE"

    assert approved(author, gate).phase == "completed" and signatures(author) == []
    assert author.rolemux("approve", gate.id, "--sign").code == "CONFIRMATION_REQUIRED"


@pytest.mark.parametrize("answer", ["exit 1", "echo wrong"], ids=["declined", "wrong passphrase"])
def test_the_gate_stays_open_until_the_key_has_signed(author, keys, home, monkeypatch, answer):
    keys.ssh(author, "lead", passphrase="open sesame")
    dialog = home / "dialog"
    dialog.write_text(f"#!/bin/sh\n{answer}\n")
    dialog.chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(dialog))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    gate = author.at_gate()
    before = author.stored_state()

    refused = approved(author, gate, "--sign")
    assert (refused.exit_code, refused.code, author.stored_state()) == (5, "SIGNING_FAILED", before)

    dialog.write_text("#!/bin/sh\necho open sesame\n")
    assert approved(author, gate, "--sign").phase == "completed"


def test_files_that_changed_under_the_gate_are_not_signed(author, keys):
    keys.ssh(author, "lead")
    gate = author.at_gate()
    author.write("a.py", "a = 3\n")

    assert approved(author, gate, "--sign").status == "review_needed" and signatures(author) == []


def by_respond(project, gate):
    for _ in range(2):
        assert project.decide(gate).phase == "completed"


def by_mcp(project, gate):
    in_process(project, "decide", id=gate.id, gate=gate.approval_id, decision="approve", human_confirmed=True)


def by_watch(project, gate):
    @watch(project)
    async def _(viewer):
        await viewer.sees("approval required")
        await viewer.press("enter", then=f"Gate {gate.approval_id}")
        await viewer.press("a", "enter", then="ready to commit")


@pytest.mark.parametrize("way", [approved, by_respond, by_mcp, by_watch])
def test_the_setting_signs_once_in_every_way_of_approving(author, keys, way):
    listing(author, keys.ssh(author, "lead"))
    author.configure("sign = true")
    gate = author.at_gate()

    way(author, gate)

    author.rolemux("commit", gate.id)
    assert broken(author) == [] and len(signatures(author)) == 1


def test_only_a_persons_own_decision_is_signed_unasked_and_only_with_signers_and_a_key(author, keys):
    def is_signed(in_person):
        return is_signed_unasked(Workspace(author.root), in_person=in_person)

    line = keys.ssh(author, "lead")
    assert not is_signed(True)
    listing(author, line)
    assert is_signed(True) and not is_signed(False)
    author.git("config", "--unset", "user.signingkey")
    assert not is_signed(True)


def test_respond_signs_an_approval_and_nothing_else(author, keys):
    keys.ssh(author, "lead")
    gate = author.at_gate()
    respond = ("approval", "respond", gate.id, "--gate", gate.approval_id, "--human-confirmed", "--sign")

    assert author.rolemux(*respond, "--decision", "discuss").code == "USAGE"
    assert [author.rolemux(*respond, "--decision", "approve").signature] == signatures(author)
