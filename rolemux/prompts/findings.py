"""Findings as a role is told of them, each with what its repro showed."""

from collections.abc import Iterable

from rolemux.prompts.texts import fragment
from rolemux.tasks.task import COMMENTER, PERSON, Finding, Remark, Task
from rolemux.text import fenced, without_middle
from rolemux.workspace.outputs import saved_output
from rolemux.workspace.workspace import Workspace

_OUTPUT_OF_A_FAILURE, _OUTPUT_OF_A_PASS = 3000, 300


def findings_text(
    workspace: Workspace, task: Task, findings: Iterable[Remark], *, known: bool = False
) -> str:
    """Findings as a list for a prompt.

    With `known`, the reader needs only the repros' results, and not their commands.
    """
    return "\n".join(
        f"- {_head(each)}: {_message(each)}{_objection(each)}{_proof(workspace, task, each, known)}"
        for each in findings
    )


def _message(finding: Remark) -> str:
    if isinstance(finding, Finding) and finding.reviewer == COMMENTER:
        return fragment("comment", text=fenced(finding.message))
    return finding.message


def _head(finding: Remark) -> str:
    if not isinstance(finding, Finding):
        return f"({finding.severity}) {finding.place}".strip()
    source = ", from a person" if finding.reviewer == PERSON else ""
    state = ", resolved" if finding.resolved else ""
    return f"{finding.unit} {finding.id} ({finding.severity}{source}{state}) {finding.place}".strip()


def _objection(finding: Remark) -> str:
    dispute = finding.dispute if isinstance(finding, Finding) else ""
    return dispute and f"\n  The author disputes this: {dispute}"


def _proof(workspace: Workspace, task: Task, finding: Remark, known: bool) -> str:
    """What a finding's repro showed. Not indented, since a heredoc would no longer run as it stands."""
    if not finding.repro:
        return ""
    output = saved_output(workspace, task.id, "repro", finding.repro) or ""
    most = _OUTPUT_OF_A_PASS if finding.repro_result == "passes" else _OUTPUT_OF_A_FAILURE
    parts = [fragment(f"repro-{finding.repro_result or 'not-run'}")]
    if not known:
        parts.append(fenced(finding.repro, "sh"))
    if output.strip():
        parts.append(f"It printed:\n{fenced(without_middle(output, most))}")
    return "".join(f"\n{part}" for part in parts if part)
