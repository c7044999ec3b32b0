"""`commit`: one ordinary commit of the approved change, and its note."""

import os
from functools import partial
from pathlib import Path

import click
from msgspec import Struct, field
from msgspec.structs import replace

from rolemux.commands.after_commit import install_advisories, next_after_commit
from rolemux.commands.terminal.options import on_a_terminal, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say, say_next
from rolemux.commands.terminal.working import working
from rolemux.config.disk import read_text, replace_text
from rolemux.engine.branch_fixes import branch_of, is_on_others_code, tip_of
from rolemux.engine.landing import check_landing, has_passed_on
from rolemux.engine.trials import trial
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.branches import (
    branch_tip,
    delete_branch,
    on_a_new_branch,
    require_free_branch,
    unfinished_branch,
)
from rolemux.gitstore.changes import Change, afters, diff
from rolemux.gitstore.commits import is_ancestor, own_change, read_commit
from rolemux.gitstore.committing import (
    CommitFailed,
    commit_change,
    committing_lock,
    on_the_checkouts_branch,
    require_git_at_rest,
    take_back,
)
from rolemux.gitstore.editor import edit
from rolemux.gitstore.keeping import SAVED, save_commits
from rolemux.gitstore.lines import unresolved
from rolemux.gitstore.local_branches import attach_head, branch_named, checked_out_in
from rolemux.gitstore.notes import add_notes
from rolemux.gitstore.task_worktrees import has_commit_hooks, hooks_folder
from rolemux.gitstore.trees import versions_in
from rolemux.outcome import About, Advisory, Outcome, Paths
from rolemux.process.folders import make_folder
from rolemux.proof.proofs import approval_record, evidence, proofs
from rolemux.tasks.approval import approved_task
from rolemux.tasks.commit_message import commit_message
from rolemux.tasks.family import Family, focus
from rolemux.tasks.limits import bounded_text
from rolemux.tasks.rebasing import base_commit_of
from rolemux.tasks.seen_files import with_paths_in_scope
from rolemux.tasks.steps import refusal
from rolemux.tasks.task import Task, with_checks
from rolemux.text import listed, one_line
from rolemux.tree.hooks_apart import hook_variables, hooks_moved_into
from rolemux.tree.landing import (
    ApprovedChange,
    Landing,
    add_for_review,
    edits_beside,
    files_updated,
    rewritten_files,
)
from rolemux.tree.place import has_worktree, is_mirrored, require_commit, require_trusted
from rolemux.tree.recorded import (
    began_on,
    inspect_records,
    landed_through,
    noted_commit,
    task_beneath,
)
from rolemux.tree.removal import remove_worktree
from rolemux.tree.scratch import fill_scratch_tree, scratch_tree
from rolemux.tree.to_commit import is_still_to_commit
from rolemux.tree.unapproved import unapproved_in_checkout
from rolemux.tree.view import view
from rolemux.workspace.outputs import saved_output
from rolemux.workspace.workspace import Workspace

_REVIEW_AGAIN = "To have the files reviewed as they are, on this HEAD, run `rolemux review`."
_OUTPUT_SHOWN = 3000


class Committed(Struct, frozen=True):
    commit: str
    subject: str
    already_committed: bool | None
    changed_files: tuple[str, ...]
    out_of_scope: tuple[str, ...]
    branch: str | None = None
    way_on: str = field(default="", name="_way_on")
    """The commands that share the commit, for a person."""


class Altered(Struct, frozen=True):
    commit: str
    paths: list[str]


class _StagedByAHook(Exception):
    def __init__(self, altered: Change) -> None:
        self.altered = altered


class NeedsRebase(Paths, frozen=True):
    failed_check: str | None
    next_command: str


def commit(
    workspace: Workspace,
    task_id: str,
    message: str | None = None,
    *,
    branch: str | None = None,
    signoff: bool = False,
) -> Outcome[Committed]:
    """The commit, then the index, then the note: a repeat finishes whichever of them a crash left out."""
    message = None if message is None else bounded_text(message, "message")
    from_a_worktree = workspace.repo.task_id is not None
    workspace = workspace.checkout
    if not signoff:
        workspace.config.require("signoff")
        signoff = workspace.config.values.signoff
    with workspace.claiming(workspace.family(task_id).members), committing_lock(workspace.repo):
        family = workspace.family(task_id)
        task = deliverable(workspace, family, task_id, "commit")
        mended = _mended_branch(workspace, task) if branch is None else None
        committer = _Committer(workspace, family, task, branch, mended, signoff=signoff)
        made, is_new = committer.run(workspace.secrets().strike(message or commit_message(family, task)))
        kept = remove_worktree(workspace, family.root.id)
    landed, work = read_commit(workspace.repo, made), task.work
    # The branch may have renamed a file of the change.
    files = tuple(sorted(own_change(workspace.repo, landed))) if is_new else work.changed_files
    result = Committed(
        made, landed.subject, None if is_new else True, files, work.out_of_scope, branch or mended
    )
    result = replace(
        result, way_on=next_after_commit(workspace, result.branch, from_a_worktree=from_a_worktree)
    )
    outcome = Outcome(result, About(task_id, task.phase)).advising(*kept)
    if is_new and not result.branch:
        outcome = outcome.advising(*install_advisories(files))
    if is_new and committer.is_on_others_code and committer.has_hooks:
        message = "Your hooks did not run for this commit, since they could have run somebody else's code."
        outcome = outcome.advising(Advisory("HOOK_NOT_RUN", message))
    left = {
        "OUT_OF_SCOPE": ("outside the scope", work.out_of_scope),
        "UNSEEN_CHANGE": ("unseen by git", work.unseen),
    }
    for code, (why, paths) in left.items():
        if paths:
            message = f"Changed while the task ran, {why}, and left behind: {listed(paths, 50)}"
            outcome = outcome.advising(Advisory(code, message))
    return outcome


def _mended_branch(workspace: Workspace, task: Task) -> str | None:
    """The branch whose findings the task mends, unless the checkout is on it."""
    branch = branch_of(workspace, task)
    if task.is_review or branch in ("", branch_named(workspace.repo, "HEAD")):
        return None
    return branch


def deliverable(workspace: Workspace, family: Family, task_id: str, command: str) -> Task:
    """The member whose change a person approved."""
    task = approved_task(family)
    if task is None or family.member(task_id).unit:
        why = "a unit is committed with its plan" if task else "no person has approved its code"
        raise refusal(focus(family, family.root), command, why)
    require_trusted(workspace, task)
    inspect_records(workspace, family)
    return task


def drafted_message(workspace: Workspace, task_id: str) -> str:
    family = workspace.family(task_id)
    return commit_message(family, deliverable(workspace, family, task_id, "commit"))


class _Committer:
    """The one way to land: merge, check unless the checks passed on exactly that tree, then `git commit`."""

    def __init__(
        self,
        workspace: Workspace,
        family: Family,
        task: Task,
        branch: str | None,
        mended: str | None,
        *,
        signoff: bool,
    ) -> None:
        """`branch` is a new branch to commit on, and `mended` one that exists."""
        self._mended, self._signoff = mended, signoff
        self._workspace, self._repo = workspace, workspace.repo
        self._family, self._task, self._name, self._branch = family, task, family.root.id, branch
        self._approved = ApprovedChange(workspace, task)
        self._approval = approval_record(workspace, family, task)
        self._reminder = workspace.folder(self._name) / "new-branch"
        # A hook has the person's rights, and the gate showed the task's change alone.
        base = base_commit_of(family)
        is_checked_out = base is None or is_ancestor(self._repo, base, self._repo.commit_id("HEAD"))
        is_apart = bool(_mended_branch(workspace, task)) or (branch is not None and not is_checked_out)
        self.is_on_others_code = is_apart and is_on_others_code(workspace, task)
        self.has_hooks = has_commit_hooks(self._repo)
        self._runs_hooks = self.has_hooks and not self.is_on_others_code

    def run(self, message: str) -> tuple[str, bool]:
        """The commit that holds the change, and whether it is new."""
        if paths := unresolved(self._repo, self._approved.change, self._task.work.conflicts):
            why = (
                f"Nothing was committed, since conflict markers remain in {listed(paths, 50)}. Resolve them."
            )
            raise RoleMuxError("CONFLICT", why, exit_code=EXIT_FAILED, result=Paths(paths))
        self._clear_a_killed_attempt()
        # The person may commit, or edit, while the checks run.
        while True:
            tip = branch_tip(self._repo, self._branch) if self._branch is not None else self._head()
            if earlier := noted_commit(self._repo, self._family, tip):
                return earlier, False
            landing = self._merge(tip)
            if not landing.change:
                return self._finish_earlier(landing.parent), False
            steps = {} if self._branch or self._mended else self._steps_in_checkout(landing)
            if has_passed_on(self._task, landing.tree):
                break
            self._check(landing)
        if self._mended:
            return self._commit_on_mended(landing, message, self._mended), True
        if self._branch:
            return self._commit_on_branch(landing, message, self._branch), True
        if self.has_hooks and unapproved_in_checkout(self._workspace):
            return self._commit_beside_other_work(landing, steps, message), True
        return self._commit_in_checkout(landing, steps, message), True

    def _head(self) -> str | None:
        if self._mended:
            return tip_of(self._workspace, self._mended)
        require_git_at_rest(self._repo)
        return self._repo.commit_id("HEAD")

    def _merge(self, tip: str | None) -> Landing:
        workspace, task = self._workspace, self._task
        if self._branch:
            require_free_branch(self._repo, self._branch)
            tip = began_on(workspace, self._family)
            require_commit(workspace, self._name, tip)
        else:
            self._require_as_approved()
        self._require_the_task_beneath(tip)
        # On a branch that has moved, a conflict is what git says it is.
        has_moved = has_worktree(workspace, task) and tip != began_on(workspace, self._family)
        landing = self._approved.onto(tip, adjoining=not has_moved)
        if landing.conflicts:
            self._require_not_taken_over(tip)
            raise self._conflict(landing)
        if not self._branch and (drafts := self._approved.drafts_left_in(landing)):
            message = (
                f"Nothing was committed. HEAD keeps lines of a draft of {listed(drafts, 50)} that you "
                f"committed, and that the approved files no longer have. {_REVIEW_AGAIN}"
            )
            raise RoleMuxError("CONFLICT", message, result=Paths(drafts))
        return landing

    def _require_the_task_beneath(self, tip: str | None) -> None:
        beneath = task_beneath(self._workspace, self._family)
        if beneath is None or landed_through(self._workspace, beneath, tip):
            return
        name = beneath.root.id
        if beneath.root.phase == "abandoned":
            way_on = f"which was abandoned. To go on without it, run `rolemux rebase {self._name}`"
        else:
            how = f"rolemux commit {name}{' --branch NAME' if self._branch else ''}"
            way_on = f"so that comes first: `{how}`"
            if not self._family.root.work.stacked_on:
                way_on += f". To go on without that commit, run `rolemux rebase {self._name}`"
        raise RoleMuxError("WRONG_PHASE", f"Nothing was committed. {self._name} builds on {name}, {way_on}.")

    def _require_not_taken_over(self, tip: str | None) -> None:
        later = landed_through(self._workspace, self._family, tip)
        if later not in (None, self._name):
            message = f"The change of {self._name} has landed already, with its follow-up {later}."
            raise RoleMuxError("NOTHING_TO_COMMIT", message)

    def _require_as_approved(self) -> None:
        """Refuses if the person has changed a mirrored task's approved files."""
        if not is_mirrored(self._workspace, self._task):
            return
        files = view(self._workspace, self._task)
        way_on = (
            f"To accept them as they are now, run `rolemux approve {self._name}`. To have them reviewed, "
            f"run `rolemux resume {self._name}`."
        )
        # `approve` and `resume` leave a change alone once some of it is in a commit.
        is_open = is_still_to_commit(self._workspace, self._task)
        if not is_open:
            way_on = _REVIEW_AGAIN
        if files.is_all_missing:
            command = "resume" if is_open and not files.is_undone else "apply"
            way_on = f"Bring the change back with `rolemux {command} {self._name}`."
        edited = {*files.edited, *files.missing}.difference(files.conflicts)
        if paths := sorted(edited.intersection(self._approved.change)):
            message = (
                f"Nothing was committed. These files are not as they were approved: {listed(paths, 50)}."
            )
            raise RoleMuxError("LOCAL_EDITS", f"{message} {way_on}", result=Paths(paths))

    def _conflict(self, landing: Landing) -> RoleMuxError:
        name, paths = self._name, landing.conflicts
        if self._task.is_review or self._approved.is_partly_in(landing.parent):
            way_on = _REVIEW_AGAIN
        elif self._approved.builds_on_uncommitted_edits(paths):
            way_on = (
                f"It builds on your uncommitted edits, so run `rolemux undo {name}`, commit those, then "
                f"`rolemux apply {name}`."
            )
        elif began_on(self._workspace, self._family) == landing.parent and self._is_edited():
            way_on = f"To have the task's files reviewed as you have left them, run `rolemux resume {name}`."
        else:
            why = f"The branch has moved, and the change conflicts with it in {listed(paths, 50)}."
            return self._needs_rebase("CONFLICT", why, paths)
        message = (
            f"Nothing was committed. The approved change does not apply in {listed(paths, 50)}. {way_on}"
        )
        return RoleMuxError("CONFLICT", message, result=Paths(paths))

    def _is_edited(self) -> bool:
        return bool(view(self._workspace, self._task).edited)

    def _needs_rebase(self, code: str, why: str, paths: list[str], check: str | None = None) -> RoleMuxError:
        rebase = f"rolemux rebase {self._name}"
        message = f"Nothing was committed. {why}\nRun `{rebase}` to have the implementer mend that."
        return RoleMuxError(
            code, message, exit_code=EXIT_FAILED, result=NeedsRebase(paths, check, f"{rebase} --json")
        )

    def _steps_in_checkout(self, landing: Landing) -> Change:
        steps = self._approved.steps_in_checkout(landing.change)
        if paths := self._approved.index_after(landing.change)[1]:
            message = (
                "Nothing was committed. What you staged overlaps the approved change in "
                f"{listed(paths, 50)}. Unstage it with `git restore --staged`."
            )
            raise RoleMuxError("CONFLICT", message, result=Paths(paths))
        return steps

    def _check(self, landing: Landing) -> None:
        task = self._task
        tried = check_landing(self._workspace, task, landing)
        if tried.passed:
            self._task = with_checks(task, runs=tuple(tried.runs))
            return
        if tried.runs[-1].passed:
            why = f"On top of the branch, the task's commands rewrite {listed(tried.rewritten, 50)}."
            raise self._needs_rebase("CHECK_FAILED", why, tried.rewritten)
        command = tried.runs[-1].command
        output = (saved_output(self._workspace, task.id, "check", command) or "")[-_OUTPUT_SHOWN:]
        why = f"What would be committed fails `{one_line(command)}`.\n{output}".strip()
        lacking = self._approved.checked_but_lacking(landing)
        if beside := [path for path in lacking if path not in self._approved.change]:
            why += (
                f"\nIt passed beside files that the commit lacks: {listed(beside, 20)}. If it needs any of "
                "yours, commit them first."
            )
        elif lacking:
            why += (
                f"\nIt passed on top of your uncommitted edits of {listed(lacking, 20)}. If it needs them, "
                f"run `rolemux undo {self._name}`, commit those, then `rolemux apply {self._name}`."
            )
        raise self._needs_rebase("CHECK_FAILED", why, [], command)

    def _commit_in_checkout(self, landing: Landing, steps: Change, message: str) -> str:
        try:
            with files_updated(self._repo, self._name, landing.change, steps) as rewritten:
                own_edits = edits_beside(self._repo, landing.change)
                commit_change(self._repo, landing.parent, landing.change, message, signoff=self._signoff)
                self._take_back_if_altered(own_edits, landing)
        except CommitFailed as failure:
            raise CommitFailed(failure.said, self._after_a_refusal(rewritten, own_edits, landing)) from None
        except _StagedByAHook as staged:
            paths = sorted(staged.altered)
            way_on = self._after_a_refusal({**rewritten, **staged.altered}, own_edits, landing)
            message = (
                f"Nothing was committed, since a hook added an edit of {listed(paths, 50)}. That commit is "
                f"saved in {SAVED}{self._name}.\n{way_on}\nIf the hook makes a new edit each time, commit "
                "with git, and run `rolemux review --base HEAD~1`."
            )
            raise RoleMuxError("UNVERIFIED", message, exit_code=EXIT_FAILED, result=Paths(paths)) from None
        made = read_commit(self._repo, self._repo.commit_id("HEAD") or "")
        committed = own_change(self._repo, made)
        self._approved.update_index(committed)
        if committed != landing.change or made.parents != list(filter(None, [landing.parent])):
            paths = _differing(landing.change, committed)
            message = (
                f"Commit {made.id[:12]} was made, but another git command altered "
                f"{listed(paths) or 'it'}, so it got no note. To have it reviewed as it is, run "
                "`rolemux review --base HEAD~1`."
            )
            raise RoleMuxError("UNVERIFIED", message, exit_code=EXIT_FAILED, result=Altered(made.id, paths))
        self._note(made.id, landing.change)
        return made.id

    def _after_a_refusal(self, rewritten: Change, own_edits: set[str], landing: Landing) -> str:
        """Says what has become of the files that a hook wrote in the checkout, and how to go on."""
        way_on = self._after_a_rewrite(rewritten)
        if rewritten and not way_on:
            way_on = (
                f"{listed(rewritten)} changed meanwhile. Your files are as they were before, and those "
                f"versions are saved in {SAVED}{self._name}."
            )
        if others := sorted(edits_beside(self._repo, {}).difference(own_edits, landing.change, rewritten)):
            way_on += (
                f"\nOutside the change, {listed(others)} changed meanwhile, and stays so. If the hook "
                "wants that edit, commit it first, then run the command again."
            )
        return way_on.strip()

    def _take_back_if_altered(self, own_edits: set[str], landing: Landing) -> None:
        """Takes the new commit back if a hook's `git add` has brought its edits or the person's into it."""
        made = read_commit(self._repo, self._repo.commit_id("HEAD") or "")
        altered = diff(self._repo, landing.tree, self._repo.tree_id(made.id))
        if not altered or made.parents != list(filter(None, [landing.parent])):
            return
        paths = sorted(own_edits.intersection(altered))
        if not paths:
            save_commits(self._repo, self._name, [made.id], "A commit that a hook altered")
        take_back(self._repo, made.id, landing.parent)
        if not paths:
            raise _StagedByAHook(altered)
        name, way_on = self._name, "Commit or stash them first"
        if is_mirrored(self._workspace, self._task) and any(path in landing.change for path in paths):
            way_on = f"Run `rolemux undo {name}`, commit or stash them, then `rolemux apply {name}`"
        message = (
            f"Nothing was committed, since a hook added your own uncommitted edits of {listed(paths, 50)} to "
            f"the commit. {way_on}, or run `rolemux commit {name} --branch NAME`."
        )
        raise RoleMuxError("LOCAL_EDITS", message, result=Paths(paths))

    def _commit_on_branch(self, landing: Landing, message: str, branch: str) -> str:
        make_folder(self._reminder.parent)
        with (
            trial(self._workspace, self._task, landing.parent, prepared=self._runs_hooks) as inside,
            on_a_new_branch(inside.repo, branch, self._reminder),
        ):
            made = self._commit_apart(inside, landing, message)
            self._note(made, landing.change)
        return made

    def _commit_on_mended(self, landing: Landing, message: str, branch: str) -> str:
        with trial(self._workspace, self._task, landing.parent, prepared=self._runs_hooks) as inside:
            if folder := checked_out_in(self._repo, branch):
                why = f"Nothing was committed, since {branch} is checked out in {folder}."
                raise RoleMuxError("GIT_BUSY", f"{why} Run `rolemux commit {self._name}` there.")
            attach_head(inside.repo, branch)
            made = self._commit_apart(inside, landing, message)
            self._note(made, landing.change)
        return made

    def _commit_beside_other_work(self, landing: Landing, steps: Change, message: str) -> str:
        """Commits on the checkout's branch from a scratch tree, where no hook can run unapproved code."""
        with (
            trial(self._workspace, self._task, landing.parent) as inside,
            files_updated(self._repo, self._name, landing.change, steps),
            on_the_checkouts_branch(inside.repo, self._repo),
        ):
            made = self._commit_apart(inside, landing, message)
        self._approved.update_index(landing.change)
        self._note(made, landing.change)
        return made

    def _commit_apart(self, inside: Workspace, landing: Landing, message: str) -> str:
        """Commits in a scratch tree. It has the checkout's hooks and dependencies, and none of the task's."""
        fill_scratch_tree(inside, landing.tree)
        hooks = Path(os.devnull) if self.is_on_others_code else hooks_folder(self._repo)
        variables = {}
        if self._runs_hooks:
            variables = hook_variables(inside.repo.root)
            if unapproved_in_checkout(self._workspace):
                hooks = hooks_moved_into(inside.repo.root, self._repo, landing.change)
        of_set_up = edits_beside(inside.repo, landing.change)
        try:
            commit_change(
                inside.repo,
                landing.parent,
                landing.change,
                message,
                signoff=self._signoff,
                hooks=hooks,
                variables=variables,
            )
        except CommitFailed as failure:
            beside = versions_in(self._repo, landing.tree, edits_beside(inside.repo, {}) - of_set_up)
            tracked = {path: entry for path, entry in beside.items() if entry}
            rewritten = rewritten_files(inside.repo, tracked | afters(landing.change))
            raise CommitFailed(failure.said, self._after_a_rewrite(rewritten)) from None
        made = read_commit(self._repo, inside.repo.commit_id("HEAD") or "")
        altered = diff(self._repo, landing.tree, self._repo.tree_id(made.id))
        if altered or made.parents != list(filter(None, [landing.parent])):
            take_back(inside.repo, made.id, next(iter(made.parents), None))
            way_on = self._after_a_rewrite(altered) or (
                f"A hook altered {listed(altered) or 'the commit'}. Have the task make that change."
            )
            raise RoleMuxError("UNVERIFIED", f"Nothing was committed. {way_on}", exit_code=EXIT_FAILED)
        return made.id

    def _after_a_rewrite(self, rewritten: Change) -> str:
        """Hands what a hook rewrote to the task, and says how to go on. Empty if that cannot be done."""
        scope = self._workspace.scope(self._task)
        beyond = [path for path in rewritten if not scope.covers(path)]
        if beyond and not self._workspace.is_elsewhere(self._task):
            # No commit gets past the hook without them, and nobody can extend an approved task's scope.
            widened = partial(with_paths_in_scope, paths=beyond)
            self._task = self._workspace.record(self._task.id, "Take in the files that a hook wrote", widened)
        if not add_for_review(self._workspace, self._task, rewritten):
            return ""
        return (
            f"A hook rewrote {listed(rewritten)}, which nobody has reviewed. That edit is now in the task's "
            f"tree: run `rolemux resume {self._name}`, approve, and commit again."
        )

    def _clear_a_killed_attempt(self) -> None:
        """Deletes the branch of a commit that was killed before its note, unless somebody has used it."""
        unfinished = unfinished_branch(self._repo, self._reminder)
        if unfinished is None:
            return
        name, start = unfinished
        tip = read_commit(self._repo, branch_tip(self._repo, name) or start)
        is_the_change = tip.parents == [start] and (
            self._repo.tree_id(tip.id) == self._approved.onto(start, adjoining=True).tree
        )
        if tip.id == start or (is_the_change and not noted_commit(self._repo, self._family, tip.id)):
            with scratch_tree(self._workspace, self._task, start):  # The old one is still on that branch.
                delete_branch(self._repo, name)
        self._reminder.unlink()

    def _note(self, commit: str, change: Change) -> None:
        carried = [proof for proof in proofs(self._repo, change) if proof not in self._approval.files]
        add_notes(self._repo, {commit: [replace(self._approval, committed=tuple(carried)).line()]})

    def _finish_earlier(self, tip: str | None) -> str:
        """Updates the index and writes the note, if `tip` is the commit of a run that was cut short."""
        if not self._approved.change:
            message = (
                f"{self._name} changed no file. See `rolemux log {self._name}` for what became of its work."
            )
            raise RoleMuxError("NOTHING_TO_COMMIT", message)
        change = own_change(self._repo, read_commit(self._repo, tip)) if tip and not self._branch else {}
        if not tip or not change or evidence(self._repo, change, [self._approval]).unapproved:
            message = (
                f"{'Its base' if self._branch else 'HEAD'} already holds the change of {self._name}. To note "
                "commits that were made by hand, run `rolemux verify RANGE --annotate`."
            )
            raise RoleMuxError("NOTHING_TO_COMMIT", message)
        if not self._mended:
            self._approved.update_index(change)
        self._note(tip, change)
        return tip


def _differing(meant: Change, made: Change) -> list[str]:
    return sorted(path for path in {*meant, *made} if meant.get(path) != made.get(path))


def _show_commit(outcome: Outcome[Committed]) -> None:
    result = outcome.result
    verb = "Already committed as" if result.already_committed else "Committed"
    say(f"{verb} {result.commit[:12]}: {result.subject}")
    say(f"  {listed(result.changed_files, 12)}")
    if result.way_on:
        say_next(result.way_on)


signoff_option = click.option("-s", "--signoff", is_flag=True, help="Add your Signed-off-by line.")


@click.command("commit")
@task_argument(own=True)
@click.option("-m", "--message", metavar="TEXT", help="The message; by default the change's own description.")
@click.option(
    "--branch", metavar="NAME", help="On a new branch at the task's base, leaving the checkout alone."
)
@click.option("-e", "--edit", "editing", is_flag=True, help="Open the message in your editor first.")
@signoff_option
@reports(_show_commit)
def commit_command(
    task_id: str, message: str | None, branch: str | None, editing: bool, signoff: bool
) -> Outcome[Committed]:
    """Commit an approved change, with a note of who approved it.

    What you staged or edited yourself stays as it is, and out of the commit.
    """
    file = _edited_message(task_id, message) if editing else None
    with working() as workspace:
        try:
            committed = commit(
                workspace,
                task_id,
                read_text(file, "USAGE") if file else message,
                branch=branch,
                signoff=signoff,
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
