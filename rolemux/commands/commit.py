"""`commit`: one ordinary commit of the approved patch, and its note."""

from msgspec import Struct
from msgspec.structs import replace

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import Change, read_change
from rolemux.gitstore.checkout import look_at
from rolemux.gitstore.commits import own_change, read_commit
from rolemux.gitstore.committing import commit_change, require_git_at_rest, stage, staged
from rolemux.gitstore.notes import add_notes
from rolemux.gitstore.patches import Patched, patched
from rolemux.outcome import About, Advisory, Outcome, Paths
from rolemux.tasks.approval import Approval, approved_task
from rolemux.tasks.commit_message import commit_message
from rolemux.tasks.limits import bounded_text
from rolemux.tasks.standing import focus
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import Task
from rolemux.text import listed
from rolemux.workspace.approved_patch import ApprovedPatch, noted_commit
from rolemux.workspace.missing import missing_files
from rolemux.workspace.proofs import approval_record, evidence, proofs
from rolemux.workspace.stored import Recorded, authors, holding_family, landing, recorded_versions
from rolemux.workspace.workspace import Workspace


class Committed(Struct, frozen=True):
    commit: str
    subject: str
    already_committed: bool | None
    changed_files: tuple[str, ...]
    out_of_scope: tuple[str, ...]


class Altered(Struct, frozen=True):
    commit: str
    paths: list[str]


def commit(workspace: Workspace, task_id: str, message: str | None = None) -> Outcome[Committed]:
    """The commit, then the index, then the note: a repeat finishes whichever of them a crash left out."""
    message = None if message is None else bounded_text(message, "message")
    with holding_family(workspace, task_id) as family:
        task = approved_task(family)
        if task is None or family.member(task_id).kind == "unit":
            why = "a unit is committed with its plan" if task else "no person has approved its code"
            raise refusal(focus(family, family.root), "commit", why)
        workspace.require_trusted(task)
        require_git_at_rest(workspace.repo)
        delivery = _Delivery(workspace, task, approval_record(workspace, family, task))
        message = message or commit_message(family, task)
        made, is_new = delivery.run(recorded_versions(workspace, authors(family)), message)
    subject = read_commit(workspace.repo, made).subject
    result = Committed(made, subject, None if is_new else True, task.changed_files, task.out_of_scope)
    left = {
        "OUT_OF_SCOPE": ("outside the scope", task.out_of_scope),
        "UNSEEN_CHANGE": ("unseen by git", task.unseen),
    }
    return Outcome(result, About(task_id, task.phase)).advising(
        *(
            Advisory(code, f"Changed while the task ran, {why}, and left behind: {listed(paths, 50)}")
            for code, (why, paths) in left.items()
            if paths
        )
    )


class _Delivery:
    def __init__(self, workspace: Workspace, task: Task, approval: Approval) -> None:
        self._workspace, self._repo = workspace, workspace.repo
        self._task, self._approval, self._name = task, approval, approval.task
        self._approved = read_change(workspace.repo, task.snapshot)

    def run(self, recorded: Recorded, message: str) -> tuple[str, bool]:
        """The commit that holds the change, and whether it is new."""
        now = look_at(self._repo, self._workspace.scope(self._task), self._approved)
        patch = ApprovedPatch(self._workspace, self._task, recorded, now.committed)
        files, conflicts = patch.applied()
        change = {
            path: (now.committed[path], new) for path, new in files.items() if now.committed[path] != new
        }
        here = landing(self._workspace, self._approved, recorded, now)
        edited = [path for path in files if now.on_disk[path] != here.files[path] or path in here.conflicts]
        if (edited or conflicts or not change) and (
            earlier := noted_commit(self._repo, self._approval, now.head)
        ):
            return earlier, False
        if not change and not conflicts:
            return self._finish_earlier(recorded, now.head), False
        self._refuse(
            edited, conflicts or patch.beyond_approval(change), self._index_after(change, recorded).conflicts
        )
        commit_change(self._repo, now.head, change, message)
        made = read_commit(self._repo, self._repo.commit_id("HEAD") or "")
        committed = own_change(self._repo, made)
        self._update_index(committed, recorded)
        if committed != change or made.parents != list(filter(None, [now.head])):
            raise _altered(made.id, change, committed)
        carried = [proof for proof in proofs(self._repo, change) if proof not in self._approval.files]
        add_notes(self._repo, {made.id: [replace(self._approval, committed=tuple(carried)).line()]})
        return made.id, True

    def _index_after(self, change: Change, recorded: Recorded) -> Patched:
        """What the user staged stays staged, on top of the new commit."""
        index = staged(self._repo, change)
        own = {
            path: self._approved[path][1]
            for path, (old, new) in change.items()
            if path in self._approved and index[path] not in (old, new) and index[path] in recorded[path]
        }
        # `git mv` stages the old content under the new name.
        moved_away = {old for old, new in change.values() if new is None}
        own |= {path: new for path, (old, new) in change.items() if old is None and index[path] in moved_away}
        rest = patched(self._repo, {path: sides for path, sides in change.items() if path not in own}, index)
        # Only the approved patch knows the order of its lines and of staged ones right beside them.
        beside = {path: self._approved.get(path, change[path]) for path in rest.conflicts}
        files, conflicts = patched(self._repo, beside, index, adjoining=True)
        moved = {path: entry for path, entry in (rest.files | files | own).items() if path not in conflicts}
        return Patched({path: entry for path, entry in moved.items() if entry != index[path]}, conflicts)

    def _update_index(self, change: Change, recorded: Recorded) -> None:
        stage(self._repo, self._index_after(change, recorded).files)

    def _finish_earlier(self, recorded: Recorded, head: str | None) -> str:
        change = own_change(self._repo, read_commit(self._repo, head)) if head and self._approved else {}
        if head and change and not evidence(self._repo, change, [self._approval]).unapproved:
            self._update_index(change, recorded)
            add_notes(self._repo, {head: [self._approval.line()]})
            return head
        message = (
            f"HEAD already holds the change of {self._name}. To note commits that were made by hand, run "
            "`rolemux verify RANGE --annotate`."
            if self._approved
            else f"{self._name} changed no file. See `rolemux log {self._name}` for what became of its work."
        )
        raise RoleMuxError("NOTHING_TO_COMMIT", message)

    def _refuse(self, edited: list[str], conflicts: list[str], staged_conflicts: list[str]) -> None:
        name = self._name
        way_on = f"To have them reviewed as they are now, run `rolemux retry {name}`."
        if edited and set(edited) <= set(missing_files(self._workspace, self._task)):
            way_on = f"Bring the change back with `rolemux apply {name}`."
        reasons = [
            (
                edited,
                "LOCAL_EDITS",
                f"These files are not as they were approved: {{}}. {way_on}",
            ),
            (
                conflicts,
                "CONFLICT",
                f"The approved change does not apply to HEAD in {{}}. If it builds on your uncommitted "
                f"edits, run `rolemux undo {name}`, commit those, then `rolemux apply {name}`.",
            ),
            (
                staged_conflicts,
                "CONFLICT",
                "What you staged overlaps the approved change in {}. Unstage it with `git restore --staged`.",
            ),
        ]
        for paths, code, message in reasons:
            if paths:
                message = f"Nothing was committed. {message.format(listed(paths, 50))}"
                raise RoleMuxError(code, message, result=Paths(paths))


def _altered(commit_id: str, meant: Change, made: Change) -> RoleMuxError:
    paths = sorted(path for path in {*meant, *made} if meant.get(path) != made.get(path))
    message = (
        f"Commit {commit_id[:12]} was made, but a hook or other git command altered {listed(paths) or 'it'}, "
        "so it got no note. To have it reviewed as it is, run `rolemux review --base HEAD~1`."
    )
    return RoleMuxError("UNVERIFIED", message, exit_code=EXIT_FAILED, result=Altered(commit_id, paths))
