"""What RoleMux reads out of stored data, as plain values that a later release must still give."""

import msgspec

from rolemux.chat.history import History
from rolemux.config.files import read_table
from rolemux.config.schema import ConfigFile
from rolemux.gitstore.notes import read_notes
from rolemux.tasks.approval import approvals_in
from rolemux.tasks.migrations import FORMAT
from rolemux.workspace.workspace import Workspace

_LASTING = ("status", "next_action", "review_round", "findings", "changed_files", "approval_id", "verdicts")


def of_repository(project):
    workspace = Workspace(project.root)
    store = workspace.tasks
    return {
        "verify": project.rolemux("verify", "HEAD").commits,
        "notes": {
            commit: msgspec.to_builtins(approvals_in(lines))
            for commit, lines in read_notes(workspace.repo).items()
        },
        "tasks": {task: _of_task(project, store.load(task)) for task in store.ids()},
    }


def _of_task(project, task):
    status = project.rolemux("status", task.id, "--full")
    return {
        "record": {"format": FORMAT, **msgspec.to_builtins(task)},
        "status": {name: getattr(status, name) for name in _LASTING},
        "diff": project.rolemux("diff", task.id).diff,
        "usage": project.rolemux("usage", task.id).totals,
        "transitions": len(project.rolemux("log", task.id).entries),
    }


def of_history(database):
    history = History(database)
    return msgspec.to_builtins([[session, history.messages(session.id)] for session in history.sessions()])


def of_config(file):
    return msgspec.to_builtins(msgspec.convert(read_table(file), ConfigFile))
