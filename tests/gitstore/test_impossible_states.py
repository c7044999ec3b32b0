"""A gate is open only on work that passed, however the record came to say otherwise."""

import pytest

from tests.support.formats import as_format_2

BLOCKER = {"id": "F1", "severity": "blocker", "message": "Wrong", "reviewer": "code_reviewer"}
FAILED_CHECK = {"command": "make test", "exit_code": 1, "seconds": 1}
HALT = {"status": "failed", "code": "BAD_REPLY", "message": "No reply."}


@pytest.mark.parametrize(
    ("stored_format", "addition"),
    [
        (3, {"review": {"findings": [BLOCKER]}}),
        (3, {"checks": {"runs": [FAILED_CHECK]}}),
        (3, {"state": {"is": "halted", **HALT}}),
        (2, {"findings": [BLOCKER]}),
        (2, {"check_runs": [FAILED_CHECK]}),
        (2, {"state": {"is": "asking", "question": "Which?"}}),
        (2, {"state": {"is": "halted", **HALT}}),
        (1, {"findings": [BLOCKER]}),
        (1, {"check_runs": [FAILED_CHECK]}),
        (1, {"question": "Which?"}),
        (1, {"halt": HALT}),
        (1, {"running_since": "2026-01-01T00:00:00Z"}),
    ],
)
def test_a_gate_beside_anything_that_stops_a_task_is_not_read_or_approved(project, stored_format, addition):
    gate = project.at_gate()

    def in_that_format(record):
        old = as_format_2(record)
        record.clear()
        record.update(old, format=stored_format)

    if stored_format < 3:
        project.rewrite_record(gate.id, in_that_format)
    assert project.rolemux("status", gate.id).approval_id == gate.approval_id

    project.rewrite_record(gate.id, lambda record: record.update(addition))

    stored = project.stored_state()
    assert project.rolemux("status", gate.id).code == project.decide(gate).code == "BAD_STATE"
    assert project.stored_state() == stored
