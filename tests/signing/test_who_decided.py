"""The record says where a person decided, and their own decision is signed without being asked to be."""

import contextlib

import pytest
from mcp.server.elicitation import AcceptedElicitation

from rolemux.hosts import mcp_gate
from rolemux.workspace.workspace import Workspace
from tests.signing.conftest import approved, listing
from tests.signing.test_approving import by_mcp, by_watch, signatures, statement


def typing_yes(project, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        for module in ("terminal.options", "approve"):
            patch.setattr(f"rolemux.commands.{module}.on_a_terminal", lambda: True)
        patch.setattr("click.confirm", lambda *_, **__: True)
        assert project.printed(*arguments)[0] == 0


def approve_on_a_terminal(project, gate):
    typing_yes(project, "approve", gate.id)


def respond_on_a_terminal(project, gate):
    typing_yes(project, "approval", "respond", gate.id, "--gate", gate.approval_id, "--decision", "approve")


def with_edits_on_a_terminal(project, gate):
    project.write("a.py", "a = 3\n")
    typing_yes(project, "approve", gate.id, "--with-edits")


def in_a_form(project, gate):
    with contextlib.chdir(project.root):
        mcp_gate.decide(
            gate.id, gate.approval_id, AcceptedElicitation(data=mcp_gate.Choice(decision="approve"))
        )


@pytest.mark.parametrize(
    ("way", "via"),
    [
        (approve_on_a_terminal, "terminal"),
        (respond_on_a_terminal, "terminal"),
        (with_edits_on_a_terminal, "terminal"),
        (by_watch, "terminal"),
        (in_a_form, "form"),
        (approved, "program"),
        (by_mcp, "program"),
    ],
)
def test_a_decision_is_recorded_with_its_way_and_signed_only_if_made_in_person(author, keys, way, via):
    listing(author, keys.ssh(author, "lead"))
    gate = author.at_gate()

    way(author, gate)

    task = Workspace(author.root).tasks.load(gate.id)
    assert (task.phase, task.gates[-1].decided_via) == ("completed", via)
    signed_ways = [statement(author, each)["predicate"]["gate"]["decided_via"] for each in signatures(author)]
    assert signed_ways == ([] if via == "program" else [via])
