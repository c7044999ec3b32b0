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
def test_an_approved_line_does_not_pass_again_in_another_place(author, text, line):
    author.commit({"clients": text()})
    author.rolemux("commit", completed(author, "dev", {"clients": text(line)}))
    author.commit({"clients": text(line, line)})

    assert matches(author, "HEAD~2..") == ["exact", None]
    assert matches(author, "HEAD") == [None]


def test_the_place_is_compared_also_in_a_clone_that_lacks_the_approved_base(author, clone):
    author.commit({"clients": clients()})
    author.git("switch", "-qc", "work")
    author.commit({"clients": "# Never pushed.\n" + clients()})
    author.rolemux("commit", completed(author, "dev", {"clients": "# Never pushed.\n" + clients(INSECURE)}))
    author.rolemux("prune")
    author.rolemux("push")
    author.git("push", "-q", "origin", "main")
    ci = clone()
    ci.rolemux("pull")

    ci.commit({"clients": clients(prod=INSECURE)})
    assert matches(ci, "HEAD") == [None]
    ci.git("reset", "-q", "--hard", "HEAD~")
    ci.commit({"clients": clients(dev=INSECURE)})
    assert matches(ci, "HEAD") == ["same_patch"]


def test_a_note_that_records_no_place_passes_only_what_it_can_prove(author):
    author.commit({"clients": clients()})
    author.rolemux("commit", completed(author, "dev", {"clients": clients(INSECURE)}))
    as_noted_by_0_1_0(author)
    assert matches(author, "HEAD") == ["exact"]
    author.git("reset", "-q", "--hard", "HEAD~")
    author.commit({"clients": "# Moved on.\n" + clients()})

    author.commit({"clients": "# Moved on.\n" + clients(prod=INSECURE)})
    assert matches(author, "HEAD") == [None]
    author.git("reset", "-q", "--hard", "HEAD~")
    author.commit({"clients": "# Moved on.\n" + clients(dev=INSECURE)})
    assert matches(author, "HEAD") == ["same_patch"]


def test_a_change_that_was_approved_twice_passes_twice(author):
    for name, text in (("on", "a = 2\n"), ("off", "a = 1\n"), ("again", "a = 2\n"), ("back", "a = 1\n")):
        completed(author, name, {"a.py": text})
        author.commit()
    author.commit({"a.py": "a = 2\n"})

    assert matches(author, "HEAD~5..") == ["exact", "exact", "exact", "exact", None]


def test_a_rebase_over_a_renamed_function_keeps_the_proof(author):
    author.commit({"clients": clients()})
    author.git("switch", "-qc", "work")
    author.rolemux("commit", completed(author, "dev", {"clients": clients(INSECURE)}))
    author.git("switch", "-q", "main")
    author.commit({"clients": clients().replace("dev()", "dev(port)")})
    author.git("rebase", "-q", "main", "work")

    assert matches(author, "main..") == ["same_patch"]


def test_a_merge_of_several_branches_passes_if_it_is_gits_own(author):
    for name in ("one", "two"):
        author.git("switch", "-qc", name, "main")
        author.rolemux("commit", completed(author, name, {f"{name}.py": "x = 1\n"}))
    author.git("switch", "-qc", "queue", "main")
    author.git("merge", "-q", "--no-ff", "one", "two")

    assert matches(author, "main..") == ["exact", "exact", "merge"]


@pytest.mark.parametrize("upstream", [{}, {"l20": "upstream"}], ids=["same base", "rebased"])
@pytest.mark.parametrize("second", [{"l3": "two"}, {"l4": "two"}, {"l9": "two"}], ids=str)
def test_a_squash_of_tasks_on_one_file_passes_and_not_with_a_line_more(author, second, upstream):
    for name, lines in (("one", {"l3": "one"}), ("two", {"l3": "one"} | second)):
        author.rolemux("commit", completed(author, name, {"long.txt": edited(**lines)}))
    author.rolemux("prune")
    author.git("reset", "-q", "--hard", "HEAD~2")
    if upstream:
        author.commit({"long.txt": edited(**upstream)})

    author.commit({"long.txt": edited(**lines, **upstream)})
    assert author.rolemux("verify", "HEAD").commits[0]["tasks"] == ["one", "two"]

    author.git("reset", "-q", "--hard", "HEAD~")
    author.commit({"long.txt": edited(**lines, **upstream, l14="smuggled")})
    assert matches(author, "HEAD") == [None]


def test_a_range_that_is_the_wrong_way_round_fails_and_an_empty_one_is_said_to_be_empty(author):
    backwards = author.rolemux("verify", "HEAD..HEAD~")

    assert backwards.exit_code == 2 and "OLD..NEW" in backwards.error["message"]
    assert "holds no commits" in author.rolemux("verify", "HEAD..HEAD").advisories["EMPTY_RANGE"]


def test_the_documented_fetch_leaves_it_to_verify_to_say_that_there_are_no_notes(author, teammate):
    manual = (Path(__file__).parents[2] / "docs/ci.md").read_text()

    teammate.git(*shlex.split(re.search(r"`git (fetch origin '.*)`", manual)[1]))

    assert "no notes" in teammate.rolemux("verify").error["message"]


@pytest.mark.parametrize("noted_by_0_1_0", [False, True])
def test_a_large_text_file_keeps_its_proof_over_a_rebase(author, monkeypatch, noted_by_0_1_0):
    def with_a_low_limit():
        monkeypatch.setattr("rolemux.tasks.limits.DIFFED_FILE_BYTES", 100)

    author.git("switch", "-qc", "work")
    if not noted_by_0_1_0:
        with_a_low_limit()
    author.rolemux("commit", completed(author, "fix", {"long.txt": edited(l3="new")}))
    if noted_by_0_1_0:
        as_noted_by_0_1_0(author)
    with_a_low_limit()
    author.rolemux("prune")
    author.git("switch", "-q", "main")
    author.commit({"long.txt": edited(l18="theirs")})
    author.git("rebase", "-q", "main", "work")

    assert matches(author, "HEAD") == ["same_patch"]

    author.write("long.txt", edited(l3="new", l9="unreviewed", l18="theirs"))
    author.git("commit", "-qa", "--amend", "--no-edit")
    assert matches(author, "HEAD") == [None]
