"""`push`."""

from collections.abc import Sequence

import click

from rolemux.commands.disclosure import confirm_disclosure, users_content
from rolemux.commands.exchange import Exchange, Fate, Pair, answer, diverged, merged_records, pairs
from rolemux.commands.terminal.exchange_view import show_fates, with_remote
from rolemux.commands.terminal.options import confirmation, confirmed_option, remote_option, task_ids_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say_next
from rolemux.errors import RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.exchange import fetch_state, push_state
from rolemux.gitstore.inspection import inspected_states
from rolemux.gitstore.remotes import Content, chosen_remote, contents, push_addresses
from rolemux.outcome import Advisory, Confirm, Outcome
from rolemux.tasks.family import Family
from rolemux.tasks.ids import root_id
from rolemux.tasks.plan import ancestors
from rolemux.tasks.task import ReviewKind, Task
from rolemux.text import listed
from rolemux.workspace.workspace import Workspace


def push(
    workspace: Workspace, task_ids: Sequence[str], remote: str | None, confirm: Confirm
) -> Outcome[Exchange]:
    repo = workspace.repo
    named = {root_id(workspace.tasks.load(task_id).id) for task_id in task_ids}
    remote = chosen_remote(repo, remote)
    theirs = fetch_state(repo, remote, push_addresses(repo, remote)[0], named)
    fates: list[Fate] = []
    sending: dict[str, str] = {}
    leaving: set[Content] = set()
    for pair in pairs(workspace, theirs.tasks, named or map(root_id, workspace.tasks.ids())):
        try:
            fate = _fate(workspace, pair, remote, named=bool(named))
            if fate.state == "pushed":
                leaving |= _users_content(workspace, pair)
                ahead = pair.standing("ahead").items()
                sending |= {refs.TASKS + task_id: tips.ours for task_id, tips in ahead if tips.ours}
        except RoleMuxError as error:
            fate = Fate(pair.root, "refused", error)
        fates.append(fate)
    private = confirm_disclosure(repo, remote, leaving, confirm)
    records = merged_records(workspace, theirs)
    sending |= records.unsent
    advisories = records.advisories
    if sending:
        push_state(repo, remote, sending)
    if private:
        advisories.append(Advisory("UNPUSHED_CONTENT", f"Also sent your own work in {listed(private, 50)}."))
    return answer(remote, fates, named=bool(named), moved=sending).advising(*advisories)


def _fate(workspace: Workspace, pair: Pair, remote: str, *, named: bool) -> Fate:
    if not pair.standing("ahead", "diverged", "unrelated"):
        return Fate(pair.root, "behind" if pair.standing("behind") else "up_to_date")
    root = workspace.tasks.find(pair.root)
    if root and isinstance(root.kind, ReviewKind) and not named:
        return Fate(pair.root, "kept_here")
    return diverged(pair, remote) if pair.has_diverged else Fate(pair.root, "pushed")


def _users_content(workspace: Workspace, pair: Pair) -> set[Content]:
    """Of every state that would leave: an earlier snapshot may hold a file that the last one does not."""
    repo, found = workspace.repo, set()
    for task_id, tips in pair.standing("ahead").items():
        states = inspected_states(repo, task_id, tips.ours or "", tips.theirs)
        earlier = _earlier_units(workspace.family(task_id), states[0])
        own = contents(repo, (unit.work.snapshot.after for unit in earlier if unit.work.snapshot))
        for state in {
            (each.work.snapshot, each.review.snapshot, each.work.already_modified): each for each in states
        }.values():
            found |= users_content(repo, state, state.work.snapshot, state.review.snapshot) - own
    return found


def _earlier_units(family: Family, task: Task) -> list[Task]:
    """Only those that it depends on: a later unit that puts a file back does not make the file the plan's."""
    if task.unit is None or family.root.plan is None:
        return []
    before = ancestors(family.root.plan).get(task.unit.id, set())
    return [family.children[name] for name in before if name in family.children]


def _show_push(outcome: Outcome[Exchange]) -> None:
    first = show_fates(outcome, "There are no tasks to push.")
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

    Without ids it sends every task except those made by `review`. A plan goes with its units.
    """
    return push(Workspace.here(), task_ids, remote, confirmation(human_confirmed))
