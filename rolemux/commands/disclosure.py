"""What `push` and `publish` would give away of the user's own work, and asking before they do."""

from collections.abc import Callable, Iterable

from rolemux.gitstore.remotes import Content, contents, paths_lacking
from rolemux.gitstore.repository import Repository
from rolemux.tasks.task import Snapshot, Task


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


def _lines(paths: list[str]) -> str:
    return "".join(f"  {path}\n" for path in paths)
