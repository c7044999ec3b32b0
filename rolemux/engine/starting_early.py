"""Starts a role's program while the worktree is made or the checks run, so that its turn need not wait."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from rolemux.engine.turn import bare_turn, turn_events
from rolemux.errors import RoleMuxError
from rolemux.providers.agent_cli import AgentCli
from rolemux.providers.early import EarlyTurn
from rolemux.providers.registry import open_provider
from rolemux.tasks.task import Task
from rolemux.workspace.workspace import Workspace


def start_early(early: dict[str, EarlyTurn], workspace: Workspace, task: Task, roles: Iterable[str]) -> None:
    """Adds those of `roles` that can be started now. `workspace` is the task's worktree."""
    for role in roles:
        with suppress(RoleMuxError, OSError):  # The turn itself meets the error again, and reports it.
            provider = open_provider(task.profile(role).provider, workspace.config)
            can_wait = isinstance(provider, AgentCli) and provider.vendor.starts_early
            if can_wait and role not in task.agents.sessions:
                run = partial(turn_events, workspace, role)
                early[role] = EarlyTurn(bare_turn(workspace, task, role), run)


def end_unused(early: dict[str, EarlyTurn]) -> None:
    while early:
        early.popitem()[1].close()
