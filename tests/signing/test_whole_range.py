"""Whatever the shape of a history, its tip holds only the base and whole approved changes."""

import base64
import json
import time

import pytest

from rolemux.tasks.approval import Approval
from rolemux.workspace import workspace
from tests.sharing.conftest import LINES, completed, edited
from tests.signing.conftest import SIGNERS, approved, broken, listing, run, signed, verified
from tests.signing.test_refusals import file_as_signature, statement, with_statement
from tests.support.scripted import approve


@pytest.fixture
def lead(author, keys):
    listing(author, keys.ssh(author, "lead"))
    return author


def on_main(project, *steps):
    """Commits each step's git command, or its files, to main, and goes back to `work`."""
    project.git("switch", "-q", "main")
    for step in steps:
        if isinstance(step, dict):
            project.commit(step)
        else:
            project.git(*step)
            project.commit()
    project.git("switch", "-q", "work")


def signed_apart(project, files, name="fix"):
    """A signed commit of `files` that no branch holds."""
    signed(project, name, files)
    commit = project.git("rev-parse", "HEAD").strip()
    project.git("reset", "-q", "--hard", "HEAD~")
    return commit


def seconds_later(monkeypatch, seconds):
    real = workspace.datetime

    class Later(real):
        @classmethod
        def now(cls, zone):
            return real.fromtimestamp(real.now(zone).timestamp() + seconds, zone)

    monkeypatch.setattr(workspace, "datetime", Later)


def test_an_edit_passes_in_the_file_that_the_branch_has_renamed(lead):
    commit = signed_apart(lead, {"long.txt": edited(l3="task"), "a.py": "a = 2\n"})
    on_main(lead, ("mv", "long.txt", "moved.txt"), {"moved.txt": edited(l18="upstream")})
    lead.git("reset", "-q", "--hard", "main")
    lead.git("cherry-pick", commit)
    assert lead.read("moved.txt") == edited(l3="task", l18="upstream")

    for options in ([], ["--unsigned"]):
        result = lead.rolemux("verify", "main..", *options)
        assert (result.exit_code, result.advisories, result.commits[0]["tasks"]) == (0, {}, ["fix"])

    signed(lead, "back", {"moved.txt": edited(l18="upstream"), "a.py": "a = 1\n"})
    lead.git("cherry-pick", commit)
    assert broken(lead) == ["already_used"]


@pytest.mark.parametrize("original", ["stays", "was removed", "was renamed", "was renamed and is back"])
def test_an_edit_does_not_pass_in_a_file_that_only_looks_alike(lead, original):
    signed_apart(lead, {"long.txt": edited(l3="task")})
    renamed = ("mv", "long.txt", "moved.txt")
    steps = {
        "stays": [{"twin.txt": LINES}],
        "was removed": [{"twin.txt": LINES}, ("rm", "-q", "long.txt")],
        "was renamed": [{"twin.txt": LINES}, renamed],
        "was renamed and is back": [("mv", "long.txt", "twin.txt"), {"long.txt": LINES}],
    }
    on_main(lead, *steps[original])
    lead.git("reset", "-q", "--hard", "main")

    lead.commit({"twin.txt": edited(l3="task")})

    assert broken(lead) == ["not_approved"]
    assert lead.rolemux("verify", "main..", "--unsigned").exit_code == 5


@pytest.mark.parametrize("others", [["main"], ["main", "side"], ["side", "main"]], ids=" ".join)
def test_a_merge_of_any_number_of_parents_cannot_undo_a_fix(lead, others):
    lead.git("switch", "-qc", "side")
    lead.git("commit", "-q", "--allow-empty", "-m", "Nothing")
    lead.git("switch", "-q", "main")
    signed(lead)
    lead.git("switch", "-q", "work")

    lead.git("merge", "-q", "-s", "ours", "--no-ff", *others)

    assert lead.read("a.py") == "a = 1\n"
    assert verified(lead).commits[-1]["failures"] == [{"rule": "not_approved", "paths": ["a.py"]}]


@pytest.mark.parametrize("where", ["main", "side"])
def test_a_signed_edit_does_not_cover_what_a_merge_drops_from_the_same_file(lead, where):
    signed_apart(lead, {"long.txt": edited(l3="other")}, "other")
    lead.git("switch", "-qC", where)
    signed(lead, files={"long.txt": edited(l18="fix")})
    lead.git("switch", "-q", "work")

    lead.git("merge", "-q", "-s", "ours", "--no-ff", "--no-commit", where)
    lead.commit({"long.txt": edited(l3="other")})

    assert broken(lead) == ["not_approved" if where == "main" else "lost"]


def test_a_conflict_passes_once_the_branch_with_its_resolution_is_signed(lead):
    signed(lead, files={"long.txt": edited(l3="task"), "a.py": "a = 2\n"})
    on_main(lead, {"long.txt": edited(l3="upstream")})
    lead.git("merge", "-q", "-X", "ours", "--no-commit", "main")
    lead.commit({"long.txt": edited(l3="both")})
    assert "`rolemux review BRANCH`" in verified(lead).error["message"]

    signed_by_review(lead, "work")

    assert broken(lead) == []


def test_gits_own_merge_cannot_bring_back_what_a_signed_change_removed(lead):
    signed(lead, "debug", {"long.txt": edited(l3="debug = True")})
    signed(lead, "safe", {"long.txt": LINES, "a.py": "a = 2\n"})
    on_main(lead, {"long.txt": edited(l3="debug = True")})

    lead.git("merge", "-q", "main")

    assert "debug" in lead.read("long.txt") and set(broken(lead)) == {"lost"}


def signed_by_review(project, target="HEAD"):
    project.reviewer.will(approve())
    assert approved(project, project.rolemux("review", target), "--sign").signature


def test_a_file_whose_removal_was_signed_does_not_live_on_under_another_name(lead):
    for branch, step in (("side", ("mv", "long.txt", "moved.txt")), ("work", ("rm", "-q", "long.txt"))):
        lead.git("switch", "-qC", branch, "main")
        lead.git(*step)
        lead.commit()
        signed_by_review(lead)

    lead.git("merge", "-q", "-s", "ours", "--no-commit", "side")
    lead.commit({"moved.txt": LINES})

    assert broken(lead) == ["lost"]


def test_commit_lands_an_edit_in_the_renamed_file_and_that_verifies(lead):
    gate = lead.at_gate(
        "Change", "--id", "fix", "--worktree", scope="*.txt", files={"long.txt": edited(l3="task")}
    )
    approved(lead, gate, "--sign")
    lead.git("mv", "long.txt", "moved.txt")
    lead.commit()

    assert lead.rolemux("commit", "fix").exit_code == 0

    assert lead.read("moved.txt") == edited(l3="task")
    for options in ([], ["--unsigned"]):
        result = lead.rolemux("verify", "HEAD", *options)
        assert (result.exit_code, result.advisories) == (0, {})


def test_the_bases_signers_count_unasked(lead):
    lead.rolemux("commit", completed(lead))

    assert lead.rolemux("verify", "main..").commits[0]["failures"][0]["rule"] == "unsigned"
    assert lead.rolemux("verify", "main..", "--unsigned").rests_on == "records"
    assert "only a record" in lead.printed("verify", "main..", "--unsigned")[1]
    assert lead.rolemux("verify", "--unsigned", "--signers", SIGNERS).code == "USAGE"

    lead.rolemux("approve", "fix", "--sign", "--human-confirmed")
    assert lead.rolemux("verify", "main...work", folder="src").rests_on == "signatures"
    assert "only a record" not in lead.printed("verify", "main..")[1]
    assert lead.rolemux("verify", "main..", "--approvals", "2").exit_code == 5


def test_a_range_cannot_switch_signatures_off_by_removing_the_signers(lead):
    lead.git("rm", "-q", SIGNERS)
    lead.reviewer.will(approve())
    lead.decide(lead.rolemux("review"))
    lead.commit()

    assert lead.rolemux("verify", "main..").exit_code == 5


def test_a_signers_file_in_utf_16(author, keys):
    author.commit({SIGNERS: keys.ssh(author, "lead").encode("utf-16")})
    author.git("switch", "-qc", "work")
    signed(author)

    assert broken(author) == []


def test_a_squash_may_add_a_file_and_delete_it_again(lead):
    signed(lead, "one", {"a.py": "a = 2\n", "scratch.py": "x = 1\n"})
    (lead.root / "scratch.py").unlink()
    lead.reviewer.will(approve())
    lead.commit()
    gate = lead.rolemux("review", "HEAD", "--id", "two")
    lead.git("reset", "-q", "--soft", "main")
    lead.commit()
    assert broken(lead) == ["partial"]

    approved(lead, gate, "--sign")

    assert broken(lead) == [] and verified(lead).commits[0]["tasks"] == ["one", "two"]


def test_a_squash_may_add_a_file_and_rename_it(lead):
    signed(lead, "one", {"a.py": "a = 2\n", "draft.py": LINES})
    lead.git("mv", "draft.py", "final.py")
    lead.commit()
    signed_by_review(lead)
    lead.git("reset", "-q", "--soft", "main")
    lead.commit()

    assert broken(lead) == []


def test_an_earlier_change_does_not_excuse_a_missing_file(lead, monkeypatch):
    signed(lead, "off", {"notes.txt": "no guard\n"})
    lead.git("branch", "-f", "main")
    seconds_later(monkeypatch, 60)
    signed_apart(lead, {"notes.txt": "notes\n", "a.py": "a = 2\n"}, "on")

    lead.commit({"a.py": "a = 2\n"})

    assert broken(lead) == ["partial"]


def test_the_same_change_passes_again_when_it_is_approved_again_under_a_reused_id(lead, monkeypatch):
    signed(lead)
    signed(lead, "back", {"a.py": "a = 1\n"})
    lead.rolemux("prune")
    seconds_later(monkeypatch, 60)

    signed(lead)

    assert broken(lead) == [] and lead.rolemux("verify", "main..", "--unsigned").exit_code == 0


def test_a_copy_of_a_statement_with_another_time_is_no_second_approval(lead):
    signature = signed(lead)
    signed(lead, "back", {"a.py": "a = 1\n"})
    copy = json.loads(statement(lead, signature))
    copy["predicate"]["gate"] |= {"decided_at": "2099-01-01T00:00:00Z", "opened_at": ""}
    file_as_signature(lead, with_statement(lead, signature, json.dumps(copy), resealed=True))

    lead.commit({"a.py": "a = 2\n"})

    assert ["match" in each for each in verified(lead).commits] == [True, True, False]


def test_an_expired_openpgp_key_is_named_and_counts_again_once_it_is_extended(author, keys, home):
    def as_of(days_ago):
        return f"--faked-system-time={int(time.time()) - days_ago * 86400}"

    def verified_with_a_new_export():
        key = base64.b64encode(run("gpg", "--export", "lead@example.com")).decode()
        (home / "signers").write_text(f"lead@example.com openpgp {key}\n")
        return author.rolemux("verify", "HEAD", "--signers", home / "signers")

    making = ("--batch", "--passphrase=", "--quick-generate-key", "lead@example.com", "ed25519", "sign", "5d")
    run("gpg", as_of(10), *making)
    (home / "old-gpg").write_text(f'#!/bin/sh\nexec gpg {as_of(9)} "$@"\n')
    (home / "old-gpg").chmod(0o755)
    author.git("config", "gpg.program", home / "old-gpg")
    author.git("config", "user.signingkey", "lead@example.com")
    signed(author)

    refused = verified_with_a_new_export()
    assert refused.commits[0]["failures"][0]["rule"] == "expired_key"
    assert "--quick-set-expire" in refused.error["message"]

    listed = run("gpg", "--with-colons", "--list-keys").decode()
    run("gpg", "--batch", "--quick-set-expire", listed.split("\nfpr:")[1].split(":")[8], "1y")
    assert verified_with_a_new_export().exit_code == 0


@pytest.mark.parametrize("fault", ["unsigned", "other content"])
def test_a_refusal_reads_an_approval_a_fixed_number_of_times(lead, monkeypatch, fault):
    """It counts how often the list of files is read, since a timed test would be flaky."""

    def readings(count):
        lead.git("reset", "-q", "--hard", "main")
        files = {f"many-{count}/{number}.txt": f"{number}\n" for number in range(count)}
        lead.commit(files)
        lead.reviewer.will(approve())
        lead.decide(lead.rolemux("review", "HEAD"))
        if fault == "other content":
            lead.git("reset", "-q", "HEAD~")
            lead.commit(dict.fromkeys(files, "other\n"))
        read = []
        slot = Approval.files
        with monkeypatch.context() as patch:
            patch.setattr(Approval, "files", property(lambda self: read.append(1) or slot.__get__(self)))
            assert verified(lead).exit_code == 5
        return len(read)

    assert 0 < readings(5) == readings(40)
