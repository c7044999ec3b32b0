"""`commit`: one ordinary commit of the approved patch, and its note."""

import shlex
from pathlib import Path

import click
from msgspec import Struct
from msgspec.structs import replace

from rolemux.commands.terminal.options import on_a_terminal, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next
from rolemux.commands.terminal.working import working
from rolemux.config.disk import read_text, replace_text
from rolemux.engine.landing import check_the_combination, files_updated, needs_rebase, steps_in_checkout
from rolemux.engine.trials import trial
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.branches import branch_tip, create_branch, require_free_branch
from rolemux.gitstore.changes import Change, read_change
from rolemux.gitstore.checkout import look_at
from rolemux.gitstore.commits import own_change, read_commit
from rolemux.gitstore.committing import commit_change, require_git_at_rest, stage, staged
from rolemux.gitstore.conflicts import unresolved
from rolemux.gitstore.editor import edit
from rolemux.gitstore.local_record import lives_here, worktree_owner
from rolemux.gitstore.notes import add_notes
from rolemux.gitstore.patches import Patched, patched
from rolemux.gitstore.task_worktrees import has_commit_hooks
from rolemux.outcome import About, Advisory, Outcome, Paths
from rolemux.proof.proofs import approval_record, evidence, proofs
from rolemux.tasks.approval import Approval, approved_task
from rolemux.tasks.commit_message import commit_message
from rolemux.tasks.family import Family
from rolemux.tasks.limits import bounded_text
from rolemux.tasks.rebasing import base_commit_of
from rolemux.tasks.standing import focus
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import ReviewKind, Task, UnitKind
from rolemux.text import listed
from rolemux.tree.approved_patch import ApprovedPatch, noted_commit
from rolemux.tree.files import commits_since_baseline, current_change, is_edited
from rolemux.tree.missing import missing_files
from rolemux.tree.stored import Recorded, authors, holding_family, landing, recorded_versions
from rolemux.tree.worktrees import (
    began_on,
    commit_named,
    remove_worktree,
    require_commit,
    versions_at,
    worktree_of,
)
from rolemux.workspace.workspace import Workspace


class Committed(Struct, frozen=True):
    commit: str
    subject: str
    already_committed: bool | None
    changed_files: tuple[str, ...]
    out_of_scope: tuple[str, ...]
    branch: str | None = None


class Altered(Struct, frozen=True):
    commit: str
    paths: list[str]


def commit(
    workspace: Workspace, task_id: str, message: str | None = None, *, branch: str | None = None
) -> Outcome[Committed]:
    """The commit, then the index, then the note: a repeat finishes whichever of them a crash left out."""
    message = None if message is None else bounded_text(message, "message")
    workspace = workspace.checkout
    with holding_family(workspace, task_id) as family:
        task = deliverable(workspace, family, task_id, "commit")
        _require_resolved(workspace, task)
        owner = worktree_owner(workspace.repo, task)
        delivery = _Delivery(workspace, task, approval_record(workspace, family, task))
        message = message or commit_message(family, task)
        recorded, message = recorded_versions(workspace, authors(family)), message
        if branch is not None:
            made, is_new = delivery.on_new_branch(recorded, message, branch, began_on(workspace, family))
        elif owner:
            made, is_new = delivery.land(recorded, message, owner)
        else:
            made, is_new = delivery.run(recorded, message)
        kept = remove_worktree(workspace, owner) if owner else []
    subject = read_commit(workspace.repo, made).subject
    result = Committed(
        made, subject, None if is_new else True, task.work.changed_files, task.work.out_of_scope, branch
    )
    left = {
        "OUT_OF_SCOPE": ("outside the scope", task.work.out_of_scope),
        "UNSEEN_CHANGE": ("unseen by git", task.work.unseen),
    }
    return Outcome(result, About(task_id, task.phase)).advising(
        *kept,
        *(
            Advisory(code, f"Changed while the task ran, {why}, and left behind: {listed(paths, 50)}")
            for code, (why, paths) in left.items()
            if paths
        ),
    )


def deliverable(workspace: Workspace, family: Family, task_id: str, command: str) -> Task:
    """The member whose change a person approved."""
    task = approved_task(family)
    if task is None or isinstance(family.member(task_id).kind, UnitKind):
        why = "a unit is committed with its plan" if task else "no person has approved its code"
        raise refusal(focus(family, family.root), command, why)
    workspace.require_trusted(task)
    return task


def drafted_message(workspace: Workspace, task_id: str) -> str:
    family = workspace.family(task_id)
    return commit_message(family, deliverable(workspace, family, task_id, "commit"))


class _Delivery:
    def __init__(self, workspace: Workspace, task: Task, approval: Approval) -> None:
        self._workspace, self._repo = workspace, workspace.repo
        self._task, self._approval, self._name = task, approval, approval.task
        self._approved = read_change(workspace.repo, task.work.snapshot)

    def run(self, recorded: Recorded, message: str) -> tuple[str, bool]:
        """The commit that holds the change, and whether it is new."""
        require_git_at_rest(self._repo)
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
        return self._commit(now.head, change, recorded, message), True

    def land(self, recorded: Recorded, message: str, owner: str) -> tuple[str, bool]:
        """The same, for a change that the checkout does not have yet."""
        workspace, task = self._workspace, self._task
        base = base_commit_of(workspace.family(owner), owner)
        checked_on = None if task.work.unchecked else base
        # The person may commit, or edit, while the checks run.
        while True:
            require_git_at_rest(self._repo)
            now = look_at(self._repo, workspace.scope(task), self._approved)
            head = commit_named(workspace, now.head, "HEAD")
            if earlier := noted_commit(self._repo, self._approval, head):
                return earlier, False
            change, conflicts = self._onto(head, recorded, is_base=head == base)
            if conflicts:
                why = f"The branch has moved, and the change conflicts with it in {listed(conflicts, 50)}."
                raise needs_rebase(task, "CONFLICT", why, conflicts)
            if not change:
                return self._finish_earlier(recorded, head), False
            steps = steps_in_checkout(workspace, task, change, now)
            self._refuse([], [], self._index_after(change, recorded).conflicts)
            if head == checked_on:
                with files_updated(workspace, steps):
                    return self._commit(head, change, recorded, message), True
            check_the_combination(workspace, task, worktree_of(workspace, owner), head, change)
            checked_on = head

    def on_new_branch(self, recorded: Recorded, message: str, branch: str, base: str) -> tuple[str, bool]:
        """The commit is made in a worktree of its own, and the branch comes last."""
        workspace, repo = self._workspace, self._repo
        tip = branch_tip(repo, branch)
        if tip and (earlier := noted_commit(repo, self._approval, tip)):
            return earlier, False
        require_free_branch(repo, branch)
        require_commit(workspace, self._name, base)
        change, conflicts = self._onto(base, recorded, is_base=True)
        self._refuse([], conflicts, [])
        if not change:
            raise RoleMuxError("NOTHING_TO_COMMIT", f"{self._name} changes nothing in {base[:12]}.")
        # A hook may need what the set-up installs.
        prepared = not isinstance(self._task.kind, ReviewKind) and has_commit_hooks(repo)
        with trial(workspace, self._task, base, change, prepared=prepared) as inside:
            commit_change(inside.repo, base, change, message)
            made = read_commit(repo, inside.repo.commit_id("HEAD") or "")
        if (committed := own_change(repo, made)) != change or made.parents != [base]:
            altered = listed(_differing(change, committed)) or "the commit"
            message = f"A hook altered {altered}, so no branch was made. Have the task make that change."
            raise RoleMuxError("UNVERIFIED", message, exit_code=EXIT_FAILED)
        self._note(made.id, change)
        create_branch(repo, branch, made.id)
        return made.id, True

    def _onto(self, commit: str, recorded: Recorded, *, is_base: bool) -> tuple[Change, list[str]]:
        """The approved patch against `commit`, and its conflicts: on a moved branch, as git sees them."""
        there = versions_at(self._workspace, commit, self._approved)
        patch = ApprovedPatch(self._workspace, self._task, recorded, there)
        files, conflicts = patch.applied()
        if not is_base:
            conflicts = conflicts or patched(self._repo, self._approved, there).conflicts
        change = {path: (there[path], new) for path, new in files.items() if there[path] != new}
        return change, conflicts or patch.beyond_approval(change)

    def _commit(self, head: str | None, change: Change, recorded: Recorded, message: str) -> str:
        commit_change(self._repo, head, change, message)
        made = read_commit(self._repo, self._repo.commit_id("HEAD") or "")
        committed = own_change(self._repo, made)
        self._update_index(committed, recorded)
        if committed != change or made.parents != list(filter(None, [head])):
            raise _altered(made.id, change, committed)
        self._note(made.id, change)
        return made.id

    def _note(self, commit: str, change: Change) -> None:
        carried = [proof for proof in proofs(self._repo, change) if proof not in self._approval.files]
        add_notes(self._repo, {commit: [replace(self._approval, committed=tuple(carried)).line()]})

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

    def _undo_would_help(self, conflicts: list[str]) -> bool:
        """Only if it leaves edits to commit. It refuses a review, and a change that is partly committed."""
        workspace, task = self._workspace, self._task
        if isinstance(task.kind, ReviewKind) or commits_since_baseline(workspace, [task]):
            return False
        if not lives_here(self._repo, task):
            return True
        change, head = current_change(workspace, task), self._repo.commit_id("HEAD")
        committed = versions_at(workspace, head, change) if head else dict.fromkeys(change)
        return any(change[path][0] != committed[path] for path in conflicts if path in change)

    def _refuse(self, edited: list[str], conflicts: list[str], staged_conflicts: list[str]) -> None:
        name = self._name
        way_on = f"To have them reviewed as they are now, run `rolemux retry {name}`."
        if edited and (
            missing_files(self._workspace, self._task) or not is_edited(self._workspace, self._task)
        ):
            way_on = f"Bring the change back with `rolemux apply {name}`."
        past_conflict = (
            f"If it builds on your uncommitted edits, run `rolemux undo {name}`, commit those, then "
            f"`rolemux apply {name}`."
        )
        if conflicts and not self._undo_would_help(conflicts):
            past_conflict = "To have the files reviewed as they are, on this HEAD, run `rolemux review`."
        reasons = [
            (
                edited,
                "LOCAL_EDITS",
                f"These files are not as they were approved: {{}}. {way_on}",
            ),
            (
                conflicts,
                "CONFLICT",
                f"The approved change does not apply to HEAD in {{}}. {past_conflict}",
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


def _require_resolved(workspace: Workspace, task: Task) -> None:
    if paths := unresolved(
        workspace.repo, read_change(workspace.repo, task.work.snapshot), task.work.conflicts
    ):
        message = (
            f"Nothing was committed, since conflict markers remain in {listed(paths, 50)}. Resolve them."
        )
        raise RoleMuxError("CONFLICT", message, exit_code=EXIT_FAILED, result=Paths(paths))


def _differing(meant: Change, made: Change) -> list[str]:
    return sorted(path for path in {*meant, *made} if meant.get(path) != made.get(path))


def _altered(commit_id: str, meant: Change, made: Change) -> RoleMuxError:
    paths = _differing(meant, made)
    message = (
        f"Commit {commit_id[:12]} was made, but a hook or other git command altered {listed(paths) or 'it'}, "
        "so it got no note. To have it reviewed as it is, run `rolemux review --base HEAD~1`."
    )
    return RoleMuxError("UNVERIFIED", message, exit_code=EXIT_FAILED, result=Altered(commit_id, paths))


def _show_commit(outcome: Outcome[Committed]) -> None:
    result = outcome.result
    verb = "Already committed as" if result.already_committed else "Committed"
    say(f"{verb} {result.commit[:12]}: {result.subject}")
    say(f"  {listed(result.changed_files, 12)}")
    say_next(f"git push{f' -u origin {shlex.quote(result.branch)}' if result.branch else ''} && rolemux push")


@click.command("commit")
@task_argument(own=True)
@click.option("-m", "--message", metavar="TEXT", help="The message; by default the change's own description.")
@click.option(
    "--branch", metavar="NAME", help="On a new branch at the task's base, leaving the checkout alone."
)
@click.option("-e", "--edit", "editing", is_flag=True, help="Open the message in your editor first.")
@reports(_show_commit)
def commit_command(
    task_id: str, message: str | None, branch: str | None, editing: bool
) -> Outcome[Committed]:
    """Commit an approved change, with a note of who approved it.

    What you staged or edited yourself stays as it is, and out of the commit.
    """
    file = _edited_message(task_id, message) if editing else None
    with working() as workspace:
        try:
            committed = commit(
                workspace, task_id, read_text(file, "USAGE") if file else message, branch=branch
            )
        except RoleMuxError as error:
            if file:
                error.message += "\nYour message is kept for the next --edit."
            raise
    if file:
        file.unlink()
    return committed


def _edited_message(task_id: str, given: str | None) -> Path:
    """The file stays until the commit is made. Editors know its name."""
    if not on_a_terminal():
        raise click.UsageError("An editor needs a terminal. Give the message with -m.")
    workspace = Workspace.here()
    draft = drafted_message(workspace, task_id)
    file = workspace.folder(task_id) / "COMMIT_EDITMSG"
    if given is not None or not (file.exists() and file.read_bytes().strip()):
        replace_text(file, given or draft)
    edit(file)
    return file
