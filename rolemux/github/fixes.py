"""Starts the follow-up that mends a pull request, and finds the latest one."""

from collections.abc import Iterator
from functools import partial

from rolemux.engine import starting
from rolemux.engine.driver import require_providers
from rolemux.github.rules import MOST_FIXES
from rolemux.github.watching import Conflict, Faults
from rolemux.gitstore.changes import diff, write_snapshot
from rolemux.gitstore.commits import read_commit
from rolemux.gitstore.revisions import commits_beyond
from rolemux.outcome import Problem
from rolemux.tasks import mending
from rolemux.tasks.children import with_authors_session
from rolemux.tasks.family import Family
from rolemux.tasks.follow_up import follow_up
from rolemux.tasks.ids import root_id
from rolemux.tasks.prose import with_new_prose_filtered
from rolemux.tasks.seen_files import with_paths_in_scope
from rolemux.tasks.task import Task, with_work
from rolemux.text import counted, listed, one_line
from rolemux.tree.recorded import noted_commits
from rolemux.tree.restoring import with_recorded_change, worktree_line
from rolemux.tree.worktree import require_worktree_settings
from rolemux.workspace.attachments import hand_on_attachments
from rolemux.workspace.privacy import portable
from rolemux.workspace.workspace import Workspace, new_mark, timestamp


def lineage(workspace: Workspace, family: Family) -> Iterator[Family]:
    """The task, the one that it follows, and so on."""
    seen = set()
    while family.root.id not in seen:
        seen.add(family.root.id)
        yield family
        if not (family.root.follows and workspace.tasks.tip(family.root.follows)):
            return
        family = workspace.family(family.root.follows)


def next_fix(workspace: Workspace, task: Task) -> Task | None:
    """The fix that was last started for a task, also if it has been abandoned."""
    name = task.following and task.following.next_fix
    fix = workspace.tasks.find(name) if name else None
    return fix if fix and fix.follows == root_id(task.id) else None


def latest_fix(workspace: Workspace, task_id: str) -> str:
    """The id of the task that now stands for the pull request: the last fix, or else this task itself."""
    seen = set()
    while task_id not in seen:
        seen.add(task_id)
        family = workspace.family(task_id)
        fix = next_fix(workspace, family.integration or family.root)
        if fix and fix.phase != "abandoned":
            task_id = fix.id
    return task_id


def start_fix(workspace: Workspace, last: Task, trouble: Faults | Conflict) -> Task | Problem:
    """Records a `--worktree` follow-up on the pushed commit, or says why a person has to take over.

    `last` names it before it exists, so that no kill can lead to a second one.
    """
    following = last.following
    assert following and following.commit
    if following.fix and following.fix.number >= MOST_FIXES:
        message = f"After {MOST_FIXES} fixes the pull request still has {_in_words(trouble, names=True)}."
        return Problem("EXHAUSTED", message)
    if not last.has_profile("implementer"):
        return Problem("BAD_CONFIG", f"{last.id} had no implementer for {_in_words(trouble, names=True)}.")
    family = workspace.family(last.id)
    earlier = list(lineage(workspace, family))
    text = f"Mend pull request {following.number}, which has {_in_words(trouble, names=False)}."
    name = starting.new_id(f"mend pr {following.number}")
    author = with_authors_session(family, last, last.work.changed_files)
    blank = follow_up(family, author, text, name, new_mark(), timestamp())
    task = mending.as_a_fix(blank, following, _requests(earlier, following.url))
    if isinstance(trouble, Faults):
        task = mending.with_comments(mending.with_failures(task, trouble.logs), trouble.comments)
        task = with_work(task, base_commit=following.commit)
    elif isinstance(whole := _taking_over(workspace, task, earlier, following.commit, trouble), Problem):
        return whole
    else:
        task = whole
    task = with_new_prose_filtered(blank, task, partial(portable, workspace))
    require_providers(workspace, task)
    require_worktree_settings(workspace, task)
    hand_on_attachments(workspace, last, name)
    assert task.work.base_commit
    line = worktree_line(workspace, task, name, task.work.base_commit)
    if task.work.snapshot:
        line, _ = with_recorded_change(workspace.repo, line, Family(task))
    workspace.record(
        last.id, f"Hand the pull request to {name}", partial(mending.with_following, next_fix=name)
    )
    return starting.settle_in(workspace, task, line)


def _in_words(trouble: Faults | Conflict, *, names: bool) -> str:
    """A check's name is a stranger's text, so a task's request is without `names`."""
    if isinstance(trouble, Conflict):
        return "a conflict with its base"
    parts = []
    if trouble.failed:
        which = f" ({listed(trouble.failed)})" if names else ""
        parts.append(counted(len(trouble.failed), "failed check") + which)
    if trouble.comments:
        parts.append(counted(len(trouble.comments), "new comment"))
    return " and ".join(parts)


def _requests(earlier: list[Family], url: str) -> list[str]:
    """What the person has asked of the pull request, the oldest first."""
    requests = []
    for family in reversed(earlier):
        task = family.integration or family.root
        if task.delivered_as == url and not (task.following and task.following.fix):
            requests.append(task.text)
    return requests


def _taking_over(
    workspace: Workspace, task: Task, earlier: list[Family], head: str, conflict: Conflict
) -> Task | Problem:
    """Gives a fix the pull request's whole change, so that one `rebase` moves all of it."""
    repo = workspace.repo
    commits = commits_beyond(repo, head, [conflict.base_tip])
    makers = {commit: family for family in earlier for commit in noted_commits(repo, family)}
    if others := [each for each in commits if each not in makers]:
        named = listed(f"{each[:12]} {one_line(read_commit(repo, each).subject)}" for each in others)
        message = f"The pull request conflicts with its base, and a rebase would rewrite: {named}."
        return Problem("CONFLICT", f"{message} Those commits are not RoleMux's, so merge the base by hand.")
    first = read_commit(repo, commits[-1])
    families = [makers[each] for each in reversed(commits)]
    change = diff(repo, repo.tree_id(first.parents[0]), repo.tree_id(head))
    task = mending.replacing(task, families, first.subject, head, conflict.base_tip)
    return with_work(
        with_paths_in_scope(task, tuple(change)),
        base_commit=first.parents[0],
        baseline_fixed=True,
        snapshot=write_snapshot(repo, change),
        changed_files=tuple(change),
    )
