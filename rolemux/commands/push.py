"""`push`."""

from collections.abc import Sequence

import click
from msgspec import Struct
from msgspec.structs import replace

from rolemux.commands.disclosure import confirm_disclosure, guard_push, users_content
from rolemux.commands.exchange import Exchange, Pair, TaskResult, answer, diverged, merged_records, pairs
from rolemux.commands.terminal.exchange_view import show_results, with_remote
from rolemux.commands.terminal.options import (
    confirmation,
    confirmed_option,
    remote_option,
    task_ids_argument,
    task_meant,
)
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say_next
from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.exchange import Fetched, Tips, fetch_state
from rolemux.gitstore.inspection import inspected_states
from rolemux.gitstore.old_states import embedded_drafts, embedding_states, store_again
from rolemux.gitstore.outgoing import push_refs
from rolemux.gitstore.remotes import Content, chosen_remote, contents, push_addresses
from rolemux.gitstore.task_files import files_ref, is_here, needed_snapshot, write_files_commit
from rolemux.gitstore.task_format import embeds_files, read_task
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.ids import root_id
from rolemux.tasks.plan import ancestors
from rolemux.tasks.task import ReviewKind, Task
from rolemux.text import listed
from rolemux.workspace.workspace import Workspace


class Parcel(Struct):
    """What a push is about to send."""

    tips: dict[str, str] = {}
    """The new id of each ref on the remote. An empty one deletes the ref."""
    replacing: dict[str, str] = {}
    """The refs of files that are deleted or overwritten, each with the id that it must still have."""
    users_own: set[Content] = set()
    drafts: set[Content] = set()
    """Those that states of formats 1 and 2 embed."""

    def add(self, other: "Parcel") -> None:
        self.tips |= other.tips
        self.replacing |= other.replacing
        self.users_own |= other.users_own
        self.drafts |= other.drafts


def push(
    workspace: Workspace, task_ids: Sequence[str], remote: str | None, confirm: Confirm
) -> Outcome[Exchange]:
    repo = workspace.repo
    named = {root_id(workspace.tasks.load(task_id).id) for task_id in task_ids}
    remote = chosen_remote(repo, remote)
    addresses = push_addresses(repo, remote)
    theirs = fetch_state(repo, remote, addresses[0], named)
    is_only_destination = len(addresses) == 1 and len(repo.lib.remotes) == 1
    results: list[TaskResult] = []
    parcel = Parcel()
    for pair in pairs(workspace, theirs, named or map(root_id, workspace.tasks.ids())):
        try:
            task_result = _result_of(workspace, pair, remote, named=bool(named))
            if task_result.state == "pushed":
                if is_only_destination:
                    pair = _without_old_drafts(workspace, pair)
                parcel.add(_parcel_of(workspace, pair, theirs, is_only_address=len(addresses) == 1))
        except RoleMuxError as error:
            task_result = TaskResult(pair.root, "refused", error)
        results.append(task_result)
    private = confirm_disclosure(repo, remote, parcel.users_own, confirm, parcel.drafts)
    records = merged_records(workspace, theirs)
    sending = parcel.tips | records.unsent
    advisories = records.advisories
    if sending:
        push_refs(repo, remote, sending, guard_push(workspace, confirm, advisories), parcel.replacing)
    if private:
        advisories.append(Advisory("UNPUSHED_CONTENT", f"Also sent your own work in {listed(private, 50)}."))
    return answer(remote, results, named=bool(named), moved=sending).advising(*advisories)


def _result_of(workspace: Workspace, pair: Pair, remote: str, *, named: bool) -> TaskResult:
    if not _unsent(workspace, pair) and not pair.has_diverged:
        return TaskResult(pair.root, "behind" if pair.standing("behind") else "up_to_date")
    root = workspace.tasks.find(pair.root)
    if root and isinstance(root.kind, ReviewKind) and not named:
        return TaskResult(pair.root, "kept_here")
    if root and root.phase == "abandoned" and not pair.tips[root.id].theirs:
        return TaskResult(pair.root, "kept_here")
    return diverged(pair, remote) if pair.has_diverged else TaskResult(pair.root, "pushed")


def _unsent(workspace: Workspace, pair: Pair) -> dict[str, Tips]:
    """The members that are further on here, and those that a plain `git push` sent without their files."""
    unsent = pair.standing("ahead")
    for task_id, tips in pair.standing("same").items():
        if lacking := pair.our_files[task_id] - pair.their_files[task_id]:
            snapshot = needed_snapshot(workspace.tasks.load(task_id))
            if snapshot and files_ref(task_id, snapshot) in lacking:
                unsent[task_id] = tips
    return unsent


def _without_old_drafts(workspace: Workspace, pair: Pair) -> Pair:
    """Rewrites each member's unpushed states if they embed a draft.

    That is safe only if this remote is the one place where they could have been pushed to.
    """
    repo, rewritten = workspace.repo, {}
    for task_id, tips in pair.standing("ahead").items():
        assert tips.ours
        inspected_states(repo, task_id, tips.ours, tips.theirs)
        if embedded_drafts(repo, task_id, tips.ours, tips.theirs):
            rewritten[task_id] = tips._replace(ours=store_again(repo, task_id, tips.ours, tips.theirs))
    return replace(pair, tips=pair.tips | rewritten)


def _parcel_of(workspace: Workspace, pair: Pair, theirs: Fetched, *, is_only_address: bool) -> Parcel:
    """A family's unsent states, with the files of the last ones in place of those that the remote has."""
    repo, parcel = workspace.repo, Parcel()
    for task_id, tips in _unsent(workspace, pair).items():
        assert tips.ours
        since = tips.theirs if tips.standing == "ahead" else None
        task = inspected_states(repo, task_id, tips.ours, since)[0]
        parcel.tips[refs.TASKS + task_id] = tips.ours
        parcel.drafts |= embedded_drafts(repo, task_id, tips.ours, tips.theirs)
        leaving: set[Content] = set()
        for state in embedding_states(repo, task_id, tips.ours, tips.theirs):
            leaving |= users_content(repo, state, state.work.snapshot, state.review.snapshot)
        if tips.standing == "ahead":
            for name in pair.their_files[task_id]:
                parcel.tips[name] = ""
                parcel.replacing[name] = theirs.files[name]
        if (snapshot := needed_snapshot(task)) and not embeds_files(repo, tips.ours):
            parcel.tips[files_ref(task_id, snapshot)] = write_files_commit(repo, snapshot)
            leaving |= users_content(repo, task, snapshot)
        earlier = _earlier_units(workspace.family(task_id), task)
        leaving -= contents(repo, (unit.work.snapshot.after for unit in earlier if unit.work.snapshot))
        if is_only_address:
            leaving -= _already_there(workspace, task_id, tips, theirs)
        parcel.users_own |= leaving
    return parcel


def _already_there(workspace: Workspace, task_id: str, tips: Tips, theirs: Fetched) -> set[Content]:
    """The files that the remote holds for its own state of the task, so that nobody is asked twice."""
    if tips.theirs is None:
        return set()
    repo = workspace.repo
    snapshot = needed_snapshot(read_task(repo, task_id, tips.theirs))
    if snapshot is None or files_ref(task_id, snapshot) not in theirs.files or not is_here(repo, snapshot):
        return set()
    return contents(repo, (snapshot.before, snapshot.after))


def _earlier_units(family: Family, task: Task) -> list[Task]:
    """Only those that it depends on: a later unit that puts a file back does not make the file the plan's."""
    if task.unit is None or family.root.plan is None:
        return []
    before = ancestors(family.root.plan).get(task.unit.id, set())
    return [family.children[name] for name in before if name in family.children]


def _show_push(outcome: Outcome[Exchange]) -> None:
    first = show_results(outcome, "There are no tasks to push.")
    if "behind" in first:
        say_next(with_remote("pull", outcome))
    elif "pushed" in first:
        say_next(f"rolemux pull {first['pushed']}  # in another clone")


@click.command("push")
@task_ids_argument
@remote_option
@confirmed_option
@reports(_show_push)
def push_command(task_ids: tuple[str, ...], remote: str | None, human_confirmed: bool) -> Outcome[Exchange]:
    """Send tasks and commit notes to a remote.

    Without ids it sends every task except those made by `review`. A plan goes with its units. Earlier
    drafts stay here, and so does an abandoned task that the remote lacks. A key stops it.
    """
    names = [task_meant(typed) for typed in task_ids]
    return push(Workspace.here(), names, remote, confirmation(human_confirmed))
