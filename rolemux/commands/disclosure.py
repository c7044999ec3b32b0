"""What a push would give away, be it the user's own work or a key, and asking before it does."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from rolemux.config.disk import replace_text
from rolemux.gitstore import refs
from rolemux.gitstore.outgoing import Guard, Leak
from rolemux.gitstore.remotes import Content, contents, paths_lacking
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.task_files import FILES
from rolemux.gitstore.task_worktrees import hooks_folder
from rolemux.outcome import Advisory, Confirm
from rolemux.tasks.digests import digest
from rolemux.tasks.task import Snapshot, Task
from rolemux.text import listed, one_line
from rolemux.tree.borrowable import header_of
from rolemux.tree.unapproved import unapproved_in_checkout
from rolemux.workspace.workspace import Workspace

_MOST_NAMED = 100
_PUSH_HOOKS = ("pre-push", "reference-transaction")
_HOOK_OF_GIT_LFS = re.compile(r'#!/bin/sh\ncommand -v git-lfs .*\ngit lfs pre-push "\$@"\s*')


def users_content(repo: Repository, task: Task, *snapshots: Snapshot | None) -> set[Content]:
    """Each "before", and the "after" of a file that was the user's own when it joined the change."""
    taken = list(filter(None, snapshots))
    afters = contents(repo, (each.after for each in taken if task.work.already_modified))
    mixed = {(path, blob) for path, blob in afters if path in task.work.already_modified}
    return contents(repo, (each.before for each in taken)) | mixed


def confirm_disclosure(
    repo: Repository,
    remote: str,
    leaving: set[Content],
    confirm: Callable[[str], None],
    drafts: Iterable[Content] = (),
) -> list[str]:
    """Asks once about `leaving` and `drafts`. Returns the files that hold the user's own work."""
    warnings = []
    if private := paths_lacking(repo, remote, leaving):
        warnings.append(
            f"The changed files are sent whole, as they were before the task and after. These hold work of "
            f"yours that {remote} does not have, such as uncommitted edits or unpushed commits:\n"
            + _lines(private)
        )
    if drafted := paths_lacking(repo, remote, set(drafts)):
        warnings.append(
            "The history that an older RoleMux stored holds earlier drafts of these files. Another remote "
            "may have that history, so it is sent as it is:\n" + _lines(drafted)
        )
    if warnings:
        confirm("".join(warnings) + "Sending cannot be undone.")
    return private


def guard_push(workspace: Workspace, confirm: Confirm, advisories: list[Advisory]) -> Guard:
    """Keeps a push from sending a key and from running unapproved code. It adds to `advisories`."""
    return Guard(
        workspace.secrets(afresh=True),
        partial(_confirm_keys, workspace, confirm),
        partial(_may_run_hooks, workspace, confirm, advisories),
    )


def _may_run_hooks(workspace: Workspace, confirm: Confirm, advisories: list[Advisory]) -> bool:
    """A hook has the person's rights, and may well run the project's code."""
    hooks = hooks_folder(workspace.checkout.repo)
    present = [name for name in _PUSH_HOOKS if os.access(hooks / name, os.X_OK)]
    if not present or not (tasks := unapproved_in_checkout(workspace)):
        return True
    if _may_refuse_a_push(hooks / "pre-push"):
        confirm(
            "This would push without your pre-push hook, which could run unapproved work that is in your "
            f"checkout: {listed(tasks)}. To have the hook run, first approve that work, or take it out with "
            "`rolemux undo`.\nSending cannot be undone.",
            is_new=_note_as_named(workspace, {digest(["pre-push", task]) for task in tasks}),
        )
    message = (
        f"Your {present[0]} hook did not run, since it could have run unapproved work that is in your "
        f"checkout: {listed(tasks)}. It runs again once that is approved, or taken out with `rolemux undo`."
    )
    advisories.append(Advisory("HOOK_NOT_RUN", message))
    return False


def _may_refuse_a_push(hook: Path) -> bool:
    """Such a hook may be all that keeps something private. Git LFS's own is none, nor Husky's idle stub."""
    if not os.access(hook, os.X_OK):
        return False
    if hook.parent.match(".husky/_") and not (hook.parent.parent / hook.name).exists():
        return False
    return not _HOOK_OF_GIT_LFS.fullmatch(header_of(hook, 4096))


def _confirm_keys(workspace: Workspace, confirm: Confirm, leaks: list[Leak]) -> None:
    places = list(dict.fromkeys(map(_place, leaks)))
    if len(places) > _MOST_NAMED:
        places[_MOST_NAMED:] = [f"and {len(places) - _MOST_NAMED:,} more"]
    confirm(
        f"This would send what looks like a secret:\n{workspace.secrets().strike(_lines(places))}"
        "Sending cannot be undone. Have a real secret taken out first, and go on only if each is a fixture.",
        is_new=_note_as_named(workspace, {digest([leak.path, leak.key]) for leak in leaks}),
    )


def _note_as_named(workspace: Workspace, risks: set[str]) -> bool:
    """Whether any of them is named for the first time. Until then, a yes was meant for something else."""
    file = workspace.repo.local_dir / "risks-named"
    named = set(file.read_text().split()) if file.exists() else set()
    if risks <= named:
        return False
    replace_text(file, "\n".join(named | risks))
    return True


def _place(leak: Leak) -> str:
    path, within = leak.path, leak.ref.removeprefix("refs/heads/")
    if leak.ref.startswith(FILES):
        side, _, path = path.partition("/")
        within = f"{leak.ref.removeprefix(FILES).partition('/')[0]}, {side} the change"
    elif leak.ref.startswith(refs.TASKS):
        within = f"the record of {leak.ref.removeprefix(refs.TASKS)}"
    if not leak.line:
        place = f"a file's name in {path or 'the top folder'}"
    elif path:
        place = f"{path}:{leak.line}"
    else:
        place = f"line {leak.line} of the message of commit {leak.object_id[:12]}"
    return one_line(f"{place} ({within}): {leak.what}", 2000)


def _lines(paths: list[str]) -> str:
    return "".join(f"  {path}\n" for path in paths)
