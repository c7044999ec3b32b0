"""`status`: where a task stands and what comes next."""

from msgspec.structs import asdict

from rolemux.outcome import Outcome
from rolemux.tasks.standing import FullStanding, Standing, succeeded
from rolemux.workspace.standing import standing
from rolemux.workspace.workspace import Workspace


def status(workspace: Workspace, task_id: str, *, full: bool = False) -> Outcome[Standing]:
    outcome = succeeded(standing(workspace, task_id, full=full, recheck=True))
    if not full:
        return outcome
    task = workspace.tasks.load(task_id)
    whole = FullStanding(
        **asdict(outcome.result),
        kind=task.kind,
        text=task.text,
        summary=task.summary,
        checks=task.checks,
        generate=task.generate,
        settings=task.settings,
        sessions=task.sessions,
        verdicts=task.verdicts,
        gates=task.gates,
        check_runs=task.check_runs,
    )
    return outcome.with_result(whole)
