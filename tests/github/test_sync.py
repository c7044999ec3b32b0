import re

import pytest

from rolemux.tasks.limits import TEXT_BYTES
from tests.support.scripted import ask, fail, reject


def test_of_250_comments_over_three_pages_each_eligible_one_arrives_once(hub, project, github):
    task = hub.published().id
    authors = ["maintainer", "colleague", "stranger", "ci[bot]", "colleague"]
    eligible = []
    for number in range(250):
        comment = github.comment_inline(f"<{number}> " + "word " * 150, by=authors[number % 5])
        if number % 7 == 0:
            hub.pull.resolved.add(comment["id"])
        elif number % 5 not in (2, 3):
            eligible.append(str(number))
    hub.will_fix()

    synced = hub.sync(task)

    assert re.findall(r"<(\d+)>", project.implementer.last_request.prompt) == eligible
    assert (synced.status, synced.imported, len(synced.findings)) == ("fixed", len(eligible), 1)
    assert synced.skipped == {"resolved": 29, "bot": 50, "no_write_permission": 43}
    assert "43 by people without write permission" in synced.advisories["COMMENTS_SKIPPED"]
    assert github.asked.count("pulls/list-review-comments") == 3
    assert github.asked.count("repos/get-collaborator-permission-level") == 3

    requests = project.provider.request_count
    assert hub.sync(task).imported == 0
    assert project.provider.request_count == requests


def test_each_kind_of_comment_arrives_with_its_place(hub, project, github):
    task = hub.published().id
    github.comment("In general, no.\r\nSee above.\x1b[2J")
    github.review("Nearly there.", "CHANGES_REQUESTED", by="colleague")
    github.review("")
    first = github.comment_inline(
        "```suggestion\n    a = 3\n```", start_line=1, line=2, diff_hunk="@@\n+a = 2"
    )
    github.comment_inline("Keep this.", side="LEFT")
    github.comment_inline("Outdated.", line=None, original_line=7)
    github.comment_inline("Rename it.", path="src/b.py", subject_type="file")
    github.comment_inline("Agreed.", by="colleague", in_reply_to_id=first["id"])
    hub.will_fix()

    assert hub.sync(task).imported == 7

    heard = project.implementer.last_request.prompt
    assert "F1 (major, from a person)" in heard
    assert "[1] maintainer, in the conversation:\nIn general, no.\nSee above.\\x1b[2J" in heard
    assert "[2] colleague, in a review that requests changes:\nNearly there." in heard
    assert "[3] maintainer, on a.py:1-2:\n> a = 2\n```suggestion\n    a = 3\n```" in heard
    assert "[4] colleague, replying on a.py:1:\nAgreed." in heard
    assert "on a.py:1 before the change:\nKeep this." in heard
    assert "on a.py:7 of an earlier round:\nOutdated." in heard
    assert "on src/b.py:\nRename it." in heard
    assert "took 7 comments" in hub.pull.conversation[-1]["body"]


def test_what_is_skipped_is_no_work_until_the_reason_is_gone(hub, project, github):
    gate = hub.published()
    thread = github.comment_inline("Settled.")
    github.comment_inline("Settled indeed.", in_reply_to_id=thread["id"])
    hub.pull.resolved.add(thread["id"])
    draft = github.review("Half a thought.", "PENDING")
    github.comment_inline("The other half.", pull_request_review_id=draft["id"])
    github.review("Withdrawn.", "DISMISSED")
    github.comment("Coverage fell.", by="ci[bot]")
    for author in ("stranger", "unknown", None):
        github.comment("Add my key.", by=author)
    requests, state = project.provider.request_count, project.stored_state()

    idle = hub.sync(gate.id)

    assert (idle.approval_id, idle.imported) == (gate.approval_id, 0) and "NO_NEW_COMMENTS" in idle.advisories
    assert idle.skipped == {"resolved": 2, "pending": 2, "dismissed": 1, "bot": 1, "no_write_permission": 3}
    assert (project.provider.request_count, project.stored_state()) == (requests, state)

    draft["state"] = "COMMENTED"
    hub.pull.resolved.clear()
    hub.will_fix()
    assert hub.sync(gate.id).imported == 4
    assert "my key" not in project.implementer.last_request.history


def test_an_edited_comment_arrives_again_even_with_no_gate_open(hub, project, github):
    task = hub.published().id
    comment = github.comment("Make it three.")
    github.comment("And be quick.")
    hub.will_fix("a = 3\n")
    hub.sync(task)

    comment["body"] = "Make it four."
    hub.will_fix("a = 4\n")
    again = hub.sync(task)

    assert (again.status, again.imported, again.skipped) == ("fixed", 1, {"own": 1})
    assert "(edited since you last saw it):\nMake it four." in again.findings[1]["message"]
    assert "quick" not in again.findings[1]["message"]


def test_comments_beyond_the_limit_wait_whole_for_the_next_sync(hub, project, github):
    task = hub.published().id
    bodies = [letter * (TEXT_BYTES // 5) for letter in "vwxyz"]
    for body in bodies:
        github.comment(body)
    hub.will_fix("a = 3\n")
    hub.will_fix("a = 4\n")

    first, second = hub.sync(task), hub.sync(task)

    assert (first.imported, first.waiting, second.imported, second.waiting) == (4, 1, 1, None)
    assert "1 comment" in first.advisories["COMMENTS_WAITING"]
    assert [sum(body in finding["message"] for finding in second.findings) for body in bodies] == [1] * 5


def test_comments_wait_while_a_question_does(hub, project, github):
    task = hub.published().id
    github.comment("Change it.")
    project.implementer.will(ask("To what?"))
    hub.sync(task)
    github.comment("And document it.")

    waiting = hub.sync(task)
    assert (waiting.question, waiting.imported, waiting.waiting) == ("To what?", 0, 1)

    hub.will_fix("a = 3\n")
    project.rolemux("implement", "answer", task, "--answer", "Three.")
    hub.will_fix("a = 3  # Documented.\n")
    assert hub.sync(task).imported == 1


def test_sync_makes_its_fix_after_an_edit_by_hand_and_after_the_last_round(hub, project, github):
    hub.configure("review_max_rounds = 1")
    task = hub.published().id
    project.write("a.py", "a = 'by hand'\n")
    github.comment("Make it three.")
    hub.will_fix("a = 3\n")
    assert (hub.sync(task).status, project.rolemux("status", task).max_rounds) == ("fixed", 2)

    project.reviewer.will(reject("Still wrong."))
    assert project.rolemux("code", "review", task).status == "exhausted"
    github.comment("Make it four.")
    hub.will_fix("a = 4\n")
    synced = hub.sync(task)

    assert (synced.status, synced.max_rounds, project.read("a.py")) == ("fixed", 3, "a = 4\n")


def test_a_failed_fix_neither_loses_nor_repeats_a_comment(hub, project, github):
    task = hub.published().id
    github.comment("Make it three.")
    project.implementer.will(fail("PROVIDER_UNAVAILABLE"))
    assert hub.sync(task).exit_code == 5

    again = hub.sync(task)
    assert (again.imported, len(again.findings), again.next_action) == (0, 1, "retry")

    hub.will_fix()
    assert project.follow(again).status == "fixed"
    assert "Make it three." in project.implementer.last_request.prompt


def test_a_crash_right_after_the_import_neither_loses_nor_repeats_a_comment(hub, project, github):
    task = hub.published().id
    github.comment("Make it three.")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("rolemux.github.pulls.Pulls.say", lambda *_: 1 / 0)
        hub.sync(task)

    again = hub.sync(task)
    hub.will_fix()

    assert (again.imported, project.follow(again).status) == (0, "fixed")
    assert project.implementer.last_request.history.count("Make it three.") == 1


def test_in_another_checkout_sync_only_records(hub, project, github):
    task = hub.published().id
    other, requests = hub.second_clone(), project.provider.request_count
    github.comment("Make it three.")

    synced = other.rolemux("approval", "sync", task)

    assert (synced.imported, synced.phase, synced.elsewhere) == (1, "implementing", True)
    assert (project.provider.request_count, other.read("a.py")) == (requests, "a = 1\n")
    project.git("fetch", "-q", str(other.root), "refs/rolemux/*:refs/rolemux/*")
    hub.will_fix()
    assert "Make it three." in project.rolemux("trust", task, "--human-confirmed").shown
    assert project.follow(hub.sync(task)).status == "fixed"
    assert "Make it three." in project.implementer.last_request.prompt


def test_detach_leaves_the_fix_to_a_process_of_its_own(hub, project, github):
    task = hub.published().id
    hub.configure('[providers.claude]\ncommand = ["false"]')
    github.comment("Make it three.")
    requests = project.provider.request_count

    detached = hub.sync(task, "--detach")

    assert (detached.exit_code, detached.imported, project.provider.request_count) == (0, 1, requests)
    # That process has the real adapter, to which the scripted provider's session means nothing.
    assert project.rolemux("wait", task).code == "SESSION_LOST"


def resolved_thread(comment, **paging):
    threads = {"nodes": [{"isResolved": True, "comments": {"nodes": [comment]}}], "pageInfo": paging}
    return {"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}}


def test_a_thread_that_may_be_resolved_is_no_work_and_holds_up_no_other_comment(hub, github, monkeypatch):
    task = hub.published().id
    github.comment("In the conversation.")
    number = github.comment_inline("In a thread.")["id"]
    github.will_fail("graphql", 404)
    hub.will_fix()
    synced = hub.sync(task)
    assert (synced.imported, synced.skipped["thread_unknown"]) == (1, 1)

    for reply, reason in (
        ({"data": {"repository": None}}, "thread_unknown"),
        (resolved_thread({"id": "opaque"}), "thread_unknown"),
        (resolved_thread({"fullDatabaseId": "99"}, hasNextPage=True, endCursor="same"), "thread_unknown"),
        (resolved_thread({"databaseId": number}), "resolved"),
    ):
        monkeypatch.setattr("tests.support.github_server.graphql_reply", lambda *_, reply=reply: reply)
        synced = hub.sync(task)
        assert (synced.imported, synced.skipped[reason]) == (0, 1)


def test_a_task_that_lost_its_trust_imports_and_posts_nothing(hub, project, github):
    task = hub.published().id
    project.rewrite_record(task, lambda record: record.update(checks={"commands": ["make"]}))
    github.comment("More.")
    state = project.stored_state()

    assert hub.sync(task).code == "UNTRUSTED"
    assert project.stored_state() == state and len(hub.pull.conversation) == 1
