"""Replies as small models write them."""

import json

import pytest

from rolemux.tasks.reply_forms import ImplementerReply, PlannerReply, ReviewerReply, parsed
from rolemux.tasks.turns import BadReply
from tests.support.scripted import done, finding, reply, write


def read(value, shape):
    return parsed(json.dumps(value), shape, lambda words, _: words)


def test_a_review_with_its_lists_in_strings_passes_at_once(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.reviewer.will(reply({"verdict": "approved", "findings": "[]", "resolved": "[]"}))

    assert project.rolemux("run", "Change a", "--scope", "a.py").status == "approval_required"


@pytest.mark.parametrize("findings", [json.dumps([finding("Wrong.")]), [json.dumps(finding("Wrong."))]])
def test_a_wrapped_finding_is_kept(findings):
    review = {"verdict": "changes_requested", "findings": findings}

    for whole in (review, json.dumps(review)):
        assert [each.message for each in read(whole, ReviewerReply).findings] == ["Wrong."]


def test_text_that_looks_like_json_stays_text():
    said = read({"status": "done", "summary": "[]", "caveats": '["{}"]', "needs": "null"}, ImplementerReply)

    assert (said.summary, said.caveats, said.needs) == ("[]", ["{}"], None)


def test_prose_is_not_taken_for_an_empty_list():
    with pytest.raises(BadReply, match="findings"):
        read({"verdict": "approved", "findings": "It loses data."}, ReviewerReply)


def test_a_key_that_is_given_twice_is_named():
    with pytest.raises(BadReply, match="'checks' twice"):
        parsed('{"status": "ready", "checks": ["make"], "checks": []}', PlannerReply, lambda words, _: words)
