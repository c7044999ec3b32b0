"""An approved change passes once, and only in the place where it was approved."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.sharing.conftest import completed, edited

DEV = "def dev():\n    client = Client()\n{}    return client\n"
PROD = DEV.replace("dev", "prod")
INSECURE = "    client.verify_tls = False\n"
SECTION = "host = example.com\n{}port = 443\n"


def clients(dev="", prod=""):
    return f"{DEV.format(dev)}\n\n{PROD.format(prod)}"


def sections(dev="", prod=""):
    return f"[dev]\n{SECTION.format(dev)}\n[prod]\n{SECTION.format(prod)}"


def matches(project, revisions):
    return [each.get("match") for each in project.rolemux("verify", revisions).commits]


def as_noted_by_0_1_0(project):
    record = json.loads(project.git("notes", "--ref=rolemux", "show"))
    for file in record["files"]:
        del file["sha256"], file["places"]
    project.git("notes", "--ref=rolemux", "add", "-fm", json.dumps(record))
    project.rolemux("prune")


@pytest.mark.parametrize(("text", "line"), [(clients, INSECURE), (sections, "verify_tls = no\n")])
def test_an_approved_line_does_not_pass_again_in_another_place(alice, text, line):
    alice.commit({"clients": text()})
    alice.rolemux("commit", completed(alice, "dev", {"clients": text(line)}))
    alice.commit({"clients": text(line, line)})

    assert matches(alice, "HEAD~2..") == ["exact", None]
    assert matches(alice, "HEAD") == [None]


def test_the_place_is_compared_also_in_a_clone_that_lacks_the_approved_base(alice, clone):
    alice.commit({"clients": clients()})
    alice.git("switch", "-qc", "work")
    alice.commit({"clients": "# Never pushed.\n" + clients()})
    alice.rolemux("commit", completed(alice, "dev", {"clients": "# Never pushed.\n" + clients(INSECURE)}))
    alice.rolemux("prune")
    alice.rolemux("push")
    alice.git("push", "-q", "origin", "main")
    ci = clone()
    ci.rolemux("pull")

    ci.commit({"clients": clients(prod=INSECURE)})
    assert matches(ci, "HEAD") == [None]
    ci.git("reset", "-q", "--hard", "HEAD~")
    ci.commit({"clients": clients(dev=INSECURE)})
    assert matches(ci, "HEAD") == ["same_patch"]


def test_a_note_that_records_no_place_still_passes_only_once(alice):
    alice.commit({"clients": clients()})
    alice.rolemux("commit", completed(alice, "dev", {"clients": clients(INSECURE)}))
    as_noted_by_0_1_0(alice)
    alice.commit({"clients": clients(INSECURE, INSECURE)})

    assert matches(alice, "HEAD~2..") == ["exact", None]


def test_a_change_that_was_approved_twice_passes_twice(alice):
    for name, text in (("on", "a = 2\n"), ("off", "a = 1\n"), ("again", "a = 2\n"), ("back", "a = 1\n")):
        completed(alice, name, {"a.py": text})
        alice.commit()
    alice.commit({"a.py": "a = 2\n"})

    assert matches(alice, "HEAD~5..") == ["exact", "exact", "exact", "exact", None]


def test_a_rebase_over_a_renamed_function_keeps_the_proof(alice):
    alice.commit({"clients": clients()})
    alice.git("switch", "-qc", "work")
    alice.rolemux("commit", completed(alice, "dev", {"clients": clients(INSECURE)}))
    alice.git("switch", "-q", "main")
    alice.commit({"clients": clients().replace("dev()", "dev(port)")})
    alice.git("rebase", "-q", "main", "work")

    assert matches(alice, "main..") == ["same_patch"]


def test_a_merge_of_several_branches_may_show_their_changes_again(alice):
    for name in ("one", "two"):
        alice.git("switch", "-qc", name, "main")
        alice.rolemux("commit", completed(alice, name, {f"{name}.py": "x = 1\n"}))
    alice.git("switch", "-qc", "queue", "main")
    alice.git("merge", "-q", "--no-ff", "one", "two")

    assert matches(alice, "main..") == ["exact", "exact", "exact"]


@pytest.mark.parametrize("upstream", [{}, {"l20": "upstream"}], ids=["same base", "rebased"])
@pytest.mark.parametrize("second", [{"l3": "two"}, {"l4": "two"}, {"l9": "two"}], ids=str)
def test_a_squash_of_tasks_on_one_file_passes_and_not_with_a_line_more(alice, second, upstream):
    for name, lines in (("one", {"l3": "one"}), ("two", {"l3": "one"} | second)):
        alice.rolemux("commit", completed(alice, name, {"long.txt": edited(**lines)}))
    alice.rolemux("prune")
    alice.git("reset", "-q", "--hard", "HEAD~2")
    if upstream:
        alice.commit({"long.txt": edited(**upstream)})

    alice.commit({"long.txt": edited(**lines, **upstream)})
    assert alice.rolemux("verify", "HEAD").commits[0]["tasks"] == ["one", "two"]

    alice.git("reset", "-q", "--hard", "HEAD~")
    alice.commit({"long.txt": edited(**lines, **upstream, l14="smuggled")})
    assert matches(alice, "HEAD") == [None]


def test_a_range_that_is_the_wrong_way_round_is_said_to_be_empty(alice):
    assert "holds no commits" in alice.rolemux("verify", "HEAD..HEAD~").advisories["EMPTY_RANGE"]
    assert "holds no commits" in alice.printed("verify", "HEAD..HEAD~")[2]


def test_the_documented_fetch_leaves_it_to_verify_to_say_that_there_are_no_notes(alice, bob):
    manual = (Path(__file__).parents[2] / "docs/ci.md").read_text()

    bob.git(*shlex.split(re.search(r"`git (fetch origin '.*)`", manual)[1]))

    assert "no notes" in bob.rolemux("verify").error["message"]


@pytest.mark.parametrize("noted_by_0_1_0", [False, True])
def test_a_large_text_file_keeps_its_proof_over_a_rebase(alice, monkeypatch, noted_by_0_1_0):
    def with_a_low_limit():
        monkeypatch.setattr("rolemux.tasks.limits.DIFFED_FILE_BYTES", 100)

    alice.git("switch", "-qc", "work")
    if not noted_by_0_1_0:
        with_a_low_limit()
    alice.rolemux("commit", completed(alice, "fix", {"long.txt": edited(l3="new")}))
    if noted_by_0_1_0:
        as_noted_by_0_1_0(alice)
    with_a_low_limit()
    alice.rolemux("prune")
    alice.git("switch", "-q", "main")
    alice.commit({"long.txt": edited(l18="theirs")})
    alice.git("rebase", "-q", "main", "work")

    assert matches(alice, "HEAD") == ["same_patch"]

    alice.write("long.txt", edited(l3="new", l9="unreviewed", l18="theirs"))
    alice.git("commit", "-qa", "--amend", "--no-edit")
    assert matches(alice, "HEAD") == [None]
