"""Chooses a race's winner: by the checks, or else by a judge who is not told the models."""

from rolemux.engine.ask import ask
from rolemux.engine.operation import Operation
from rolemux.gitstore.changes import read_change
from rolemux.prompts.diff import diff_for_prompt
from rolemux.prompts.texts import fragment
from rolemux.race import rules
from rolemux.tasks.reply_forms import JudgeReply, parsed
from rolemux.tasks.task import Task
from rolemux.tasks.turns import BadReply, without_sessions
from rolemux.tree.place import worktree_path
from rolemux.workspace.privacy import scrubber
from rolemux.workspace.workspace import Workspace


def choose_winner(operation: Operation) -> None:
    """Records the winner, or stops the task if no candidate has passed."""
    workspace = operation.workspace
    candidates = workspace.family(operation.task.id).candidates
    survivors = rules.survivors(candidates)
    if not survivors:
        subject = "Stop: no candidate has passed"
        operation.record(subject, lambda task: rules.without_a_winner(task, candidates))
        return
    if len(survivors) == 1:
        subject = f"Candidate {survivors[0]} wins: no other passed the checks"
        operation.record(subject, lambda task: rules.with_race(task, winner=survivors[0], chosen_by="checks"))
        return

    def read(reply: str | None) -> tuple[str, str]:
        """The winner's label, and the reasons."""
        judgement = parsed(reply, JudgeReply, scrubber(workspace))
        winner = judgement.winner.strip().lower().removeprefix("candidate ")
        if winner not in survivors:
            raise BadReply(f"`winner` must be one of: {', '.join(survivors)}.")
        return winner, judgement.summary

    operation.record("Call the judge", lambda task: without_sessions(task, "judge"), quietly=True)
    shown = [_as_shown(workspace, operation.task, label, candidates[label]) for label in survivors]
    (winner, reasons), ending = ask(operation, "judge", read, appendix="\n\n".join(shown))
    subject = f"The judge chooses candidate {winner}: {reasons}"
    operation.record(subject, ending.counted, lambda task: rules.judged(task, winner, reasons))


def _as_shown(workspace: Workspace, root: Task, label: str, candidate: Task) -> str:
    """A candidate as the judge sees it: by label, and with none of its author's own words."""
    change = read_change(workspace.repo, candidate.work.snapshot)
    diff = diff_for_prompt(workspace, root, f"judge/{label}", change)
    folder = worktree_path(workspace, candidate) or "none on this machine"
    return fragment("candidate", label=label, folder=folder, diff=diff)
