"""Tells the person, before a task's first turn, that nothing will test its change."""

from rolemux.commands.terminal.first_run import has_checks_setting
from rolemux.outcome import Advisory
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.workspace.workspace import Workspace


def warn_of_no_checks(workspace: Workspace, task: Task) -> list[Advisory]:
    """Announces it at once, and returns it for the result. A plan gets its checks from the planner."""
    root = workspace.checkout.repo.root
    if task.is_plan or task.all_checks or has_checks_setting(root):
        return []
    # Most tasks have checks, and need not wait for the YAML parser to load.
    from rolemux.commands.project_files import suites_in
    from rolemux.proposals.suites import first_checks

    lines = ["This task has no checks.", "Name the command of your tests with --check, or under `checks`."]
    if checks := first_checks(suites_in(root)):
        lines[1] = f"`rolemux init` would propose: {listed(check.command for check in checks)}"
    for line in lines:
        workspace.announce(task.id, line)
    return [Advisory("NO_CHECKS", " ".join(lines))]
