import json

import pytest

from rolemux.tasks.reply_forms import PlannerReply, ReviewerReply, parsed, reply_problem


def unchanged(text, _is_command):
    return text


def test_one_repair_request_names_every_problem_and_the_choices():
    findings = [{"severity": "huge", "message": "Wrong."}, {"severity": "major", "message": " ", "line": "x"}]

    problem = reply_problem("code_reviewer", json.dumps({"findings": findings}))

    assert "verdict: It is missing." in problem
    assert "findings.0.severity: It must be one of " in problem and "major" in problem
    assert "findings.1.line: " in problem and "findings.1.message: " in problem


def test_a_problem_inside_an_optional_part_is_named():
    reply = {"status": "needs_input", "needs": {"paths": "a.py", "commands": ["make\0"]}}

    problem = reply_problem("implementer", json.dumps(reply))

    assert "needs.paths: " in problem and "needs.commands.0: " in problem


def test_null_is_missing_and_a_number_may_be_quoted():
    finding = {"severity": "major", "message": " Wrong.\n", "line": "12", "path": None, "repro": None}
    reply = {"verdict": "changes_requested", "summary": None, "findings": [finding], "mood": "calm"}

    [found] = parsed(json.dumps(reply), ReviewerReply, unchanged).findings

    assert (found.message, found.line, found.path, found.repro) == ("Wrong.", 12, None, "")


def test_commands_are_scrubbed_as_commands():
    unit = {"id": "a", "objective": "b", "scope": ["c"], "checks": ["d"], "estimated_minutes": 2.5}
    reply = json.dumps({"status": "ready", "units": [unit]})

    [read] = parsed(reply, PlannerReply, lambda text, is_command: text.upper() if is_command else text).units

    assert (read.objective, read.checks, read.estimated_minutes) == ("b", ["D"], 2.5)


@pytest.mark.parametrize(
    "text",
    ["[]", '"approved"', '{"verdict": NaN}', '{"a": "\\ud800"}', '{"a": "\ud800"}', '{"a":' + "[" * 50_000],
    ids=["list", "text", "nan", "escaped half pair", "half pair", "deep"],
)
def test_what_is_no_object_is_said_to_be_none(text):
    assert reply_problem("code_reviewer", text) == "The reply is not one JSON object."
