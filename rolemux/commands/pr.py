"""`pr`: an approved change becomes a commit on a branch, and a pull request that can be merged."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count

import click
from msgspec import Struct

from rolemux.commands.commit import commit, deliverable, signoff_option
from rolemux.commands.disclosure import guard_push
from rolemux.commands.exchange import merged_records
from rolemux.commands.terminal.options import confirmation, confirmed_option, detach_option, task_argument
from rolemux.commands.terminal.output import reports
from rolemux.commands.terminal.printing import say
from rolemux.commands.terminal.working import working
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.github.access import address_of, find_target
from rolemux.github.delivery_text import description_of
from rolemux.github.fixes import lineage
from rolemux.github.markdown import inert
from rolemux.github.pulls import Pull, Pulls
from rolemux.github.template_text import Description, filled, with_description
from rolemux.github.templates import owners_template, template_in
from rolemux.gitstore import refs
from rolemux.gitstore.commits import committer_email, is_ancestor, message_of, own_change, read_commit
from rolemux.gitstore.exchange import fetch_state
from rolemux.gitstore.notes import add_notes, read_notes
from rolemux.gitstore.outgoing import push_refs
from rolemux.gitstore.remotes import fetch_objects, push_addresses, remote_tips
from rolemux.gitstore.revisions import (
    accept_as_a_trunk,
    commits_beyond,
    rewrite_of,
    since_parting,
    would_conflict,
)
from rolemux.gitstore.trees import differences
from rolemux.outcome import About, Advisory, Confirm, Outcome
from rolemux.proof.proofs import approval_record, evidence
from rolemux.tasks.approval import approvals_in, approved_task
from rolemux.tasks.commit_message import Wording, is_signed_off_by
from rolemux.tasks.family import Family
from rolemux.tasks.limits import bounded_text
from rolemux.tasks.mending import delivered
from rolemux.tasks.publishing import Branches
from rolemux.tasks.rebasing import base_commit_of
from rolemux.tasks.standing import Standing
from rolemux.text import counted, listed, nearest, one_line
from rolemux.tree.place import is_mirrored, require_commit
from rolemux.tree.recorded import began_on
from rolemux.workspace.workspace import Workspace

_HEADS, _PREFIX = "refs/heads/", "rolemux/"
_MOST_NAMED = 30


class Delivered(Struct, frozen=True):
    status: str
    """opened, updated, unchanged or merged."""
    pull_request_url: str
    number: int
    branch: str
    base: str
    commit: str
    draft: bool


def pr(
    workspace: Workspace,
    task_id: str,
    confirm: Confirm,
    *,
    base: str | None = None,
    draft: bool = False,
    message: str | None = None,
    signoff: bool = False,
) -> Outcome[Delivered]:
    """The commit, the push, then the pull request: a repeat finishes whichever of them is missing."""
    if message is not None:
        message = workspace.secrets().strike(bounded_text(message, "message"))
    workspace = workspace.checkout
    family = workspace.family(task_id)
    task = deliverable(workspace, family, task_id, "pr")
    delivery = _Delivery(workspace, family)
    result = delivery.run(base, draft, Wording(message, signoff), confirm)
    with workspace.claim(task.id):
        url = result.pull_request_url
        change = partial(delivered, url=url, commit=result.commit, now=time.time())
        workspace.record(task.id, f"Deliver as {url}", change)
    return Outcome(result, About(task_id, task.phase)).advising(*delivery.advisories)


class _Delivery:
    def __init__(self, workspace: Workspace, family: Family) -> None:
        self._workspace, self._repo, self._family = workspace, workspace.repo, family
        self._target = find_target(workspace.repo, workspace.config)
        self._pulls = Pulls(self._target, workspace.secrets(), stay_in_a_fork=False)
        self._remote = self._pulls.remote
        self._address = push_addresses(self._repo, self._remote)[0]
        self._lineage = list(lineage(workspace, family))
        self.advisories: list[Advisory] = []

    def run(self, base: str | None, draft: bool, wording: Wording, confirm: Confirm) -> Delivered:
        repo, (branch, pull) = self._repo, self._branch_and_pull()
        if pull and pull.merged_at:
            return _result("merged", pull, pull.head.sha)
        if pull is None:
            self._confirm_a_second_pull_request(confirm)
        branches = Branches(base or (pull.base.ref if pull else self._pulls.default_branch), branch)
        base_tip = self._fetched_base(branches.base)
        tips = remote_tips(repo, self._address, f"{_HEADS}*", "refs/tags/*")
        fetch_objects(repo, self._address, tips, [_HEADS + branch])
        old = tips.get(_HEADS + branch)
        # First, since the commit may be a teammate's, whose note only the remote has.
        theirs = fetch_state(repo, self._remote, self._address, [self._family.root.id])
        merged_records(self._workspace, theirs)

        made = self._commit_made(old)
        if made:
            made = self._as_rewritten(made)
        if made and is_ancestor(repo, made, base_tip):
            message = f"{branches.base} has the change already. To propose it for another branch, add --base."
            raise RoleMuxError("NOTHING_TO_COMMIT", message)
        if made and not wording.is_met_by(message_of(repo, made)):
            self._require_rewordable(made)
            wording, made = wording.laid_over(message_of(repo, made)), None
        start = read_commit(repo, made).parents[0] if made else began_on(self._workspace, self._family)
        require_commit(self._workspace, self._family.root.id, start)
        since_parting(repo, base_tip, start)
        pushed = [each for tip in tips.values() if (each := repo.commit_id(tip))]
        self._confirm_what_goes_along(start, base_tip, pushed, confirm)
        if not made and self._has_signed_off(old):
            wording = wording._replace(signoff=True)
        made = made or self._new_commit(wording)

        head = old if old and is_ancestor(repo, made, old) else made
        if old and not is_ancestor(repo, old, head):
            self._require_replaceable(old, head, base_tip, branch)
        # Before the push: GitHub may refuse to reopen one whose branch has moved since.
        opened = pull if pull is None or pull.is_open else self._pulls.reopened(pull)
        records = merged_records(self._workspace, theirs)
        self.advisories += [*records.advisories, *self._warnings(branches.base, base_tip, head)]
        if sending := records.unsent | ({_HEADS + branch: head} if head != old else {}):
            guard = guard_push(self._workspace, confirm, self.advisories)
            push_refs(repo, self._remote, sending, guard, replacing={_HEADS + branch: old or ""})

        description = self._description(head, base_tip)
        if opened is None:
            body = filled(self._template(branches.base, base_tip), description)
            return _result("opened", self._open(branches, head, base_tip, body, draft), made)
        now = self._pulls.updated(opened, branches, with_description(opened.body, description))
        return _result("unchanged" if (now, head) == (pull, old) else "updated", now, made)

    def _branch_and_pull(self) -> tuple[str, Pull | None]:
        """A follow-up joins the open pull request of a task that it follows. No record names the branch."""
        own, *earlier = (_PREFIX + family.root.id for family in self._lineage)
        if pull := self._pulls.find(own):
            return own, pull
        for branch in earlier:
            if (pull := self._pulls.find(branch)) and (pull.is_open or pull.html_url == self._last_url()):
                return branch, pull
        return own, None

    def _confirm_a_second_pull_request(self, confirm: Confirm) -> None:
        """A fix was approved for its own pull request, and for no other."""
        name, following = self._family.root.id, self._family.root.following
        if following and following.fix:
            confirm(
                f"{following.url} has been merged or closed since this fix began, so `rolemux pr {name}` "
                f"opens a new pull request. To leave it unsent, run `rolemux cancel {name}`."
            )

    def _has_signed_off(self, pushed: str | None) -> bool:
        """Whether the person has signed off an earlier commit of this pull request, and so each later one."""
        repo = self._repo
        earlier = (each for each in self._noted(*self._lineage, ever=True) if is_ancestor(repo, each, pushed))
        return any(is_signed_off_by(message_of(repo, each), committer_email(repo)) for each in earlier)

    def _last_url(self) -> str | None:
        return (self._family.integration or self._family.root).delivered_as

    def _fetched_base(self, name: str) -> str:
        address = address_of(self._repo, self._target)
        tips = remote_tips(self._repo, address, f"{_HEADS}*")
        if _HEADS + name not in tips:
            close = nearest(name, (each.removeprefix(_HEADS) for each in tips))
            message = f"{self._pulls.repository} has no branch {name[:100]!r}.{close}"
            raise RoleMuxError("USAGE", f"{message} Push it first, or name another with --base.")
        fetch_objects(self._repo, address, tips, [_HEADS + name])
        accept_as_a_trunk(self._repo, tips[_HEADS + name])
        return tips[_HEADS + name]

    def _noted(self, *families: Family, ever: bool = False) -> list[str]:
        """The commits made of their approvals; with `ever`, also of those that were taken back."""
        gates = {
            (family.root.id, gate.id)
            for family in families
            for gate in (family.integration or family.root).gates[0 if ever else -1 :]
        }
        return [
            commit
            for commit, lines in read_notes(self._repo).items()
            if commit in self._repo.lib
            and any((each.task, each.gate.get("id")) in gates for each in approvals_in(lines))
        ]

    def _commit_made(self, pushed: str | None) -> str | None:
        """By `commit`, or by an earlier `pr`. One that `rebase` has left behind does not count."""
        repo, head = self._repo, self._repo.commit_id("HEAD")
        commits = [made for each in self._noted(self._family) if (made := read_commit(repo, each)).parents]
        base = base_commit_of(self._family)
        usable = [
            each.id for each in commits if base in (None, *each.parents) or is_ancestor(repo, each.id, head)
        ]
        return max(
            usable,
            key=lambda each: (
                is_ancestor(repo, each, pushed),
                is_ancestor(repo, each, head),
                read_commit(repo, each).time,
            ),
            default=None,
        )

    def _as_rewritten(self, made: str) -> str:
        """The commit that the person has made of it by hand, which gets a note if it is still approved."""
        repo, head = self._repo, self._repo.commit_id("HEAD")
        rewritten = rewrite_of(repo, made, head) if head else None
        if rewritten is None:
            return made
        task = self._family.integration or self._family.root
        approvals = [approval_record(self._workspace, self._family, task)]
        approvals += [
            approval_record(self._workspace, each, each.root) for each in self._reviews_of([rewritten])
        ]
        change = own_change(repo, read_commit(repo, rewritten))
        if unapproved := evidence(repo, change, approvals).unapproved:
            message = (
                f"Nothing was pushed. The approved commit {made[:12]} has become {rewritten[:12]}, which "
                f"has edits to {listed(unapproved)} that nobody approved. To have all of it reviewed, run "
                f"`rolemux review {rewritten[:12]} --id {_review_id(rewritten)}`, approve that, "
                f"and run `rolemux pr {self._family.root.id}` again."
            )
            raise RoleMuxError("UNVERIFIED", message, exit_code=EXIT_FAILED)
        add_notes(repo, {rewritten: [each.line() for each in approvals]})
        return rewritten

    def _reviews_of(self, commits: Iterable[str]) -> list[Family]:
        """The approved reviews of those that were amended with further edits."""
        names = filter(self._workspace.tasks.tip, map(_review_id, commits))
        return [family for family in map(self._workspace.family, names) if approved_task(family)]

    def _require_rewordable(self, made: str) -> None:
        """A commit in the person's own history, or with their own edits, is theirs to rewrite."""
        if is_ancestor(self._repo, made, self._repo.commit_id("HEAD")) or self._reviews_of([made]):
            message = (
                f"Nothing was pushed. The change is on your branch as {made[:12]}, without that message or "
                "sign-off. Give it those with `git commit --amend`, which takes -m and --signoff too, "
                f"and run `rolemux pr {self._family.root.id}` again."
            )
            raise RoleMuxError("USAGE", message)

    def _new_commit(self, wording: Wording) -> str:
        """On a new local branch each time, since the person may have checked out the last one."""
        first, taken = _PREFIX + self._family.root.id, refs.names_under(self._repo, _HEADS)
        names = (f"{first}.{number}" if number > 1 else first for number in count(1))
        branch = next(name for name in names if name not in taken)
        committed = commit(
            self._workspace, self._family.root.id, wording.message, branch=branch, signoff=wording.signoff
        )
        self.advisories += committed.advisories
        if is_mirrored(self._workspace, self._family.root) and not self._family.root.is_review:
            undo = f"Before you pull the merge, take it out with `rolemux undo {self._family.root.id}`."
            self.advisories.append(
                Advisory("STILL_IN_CHECKOUT", f"Your files keep the change, uncommitted. {undo}")
            )
        return committed.result.commit

    def _confirm_what_goes_along(
        self, start: str, base_tip: str, pushed: list[str], confirm: Confirm
    ) -> None:
        unpushed = commits_beyond(self._repo, start, [base_tip, *pushed])
        if unpushed:
            lines = "".join(f"  {line}\n" for line in self._named(unpushed))
            confirm(
                f"The change builds on {counted(len(unpushed), 'commit')} that {self._remote} does not have, "
                f"which would go into the pull request too:\n{lines}Sending cannot be undone."
            )
        own = self._noted(*self._lineage)
        if others := [each for each in commits_beyond(self._repo, start, [base_tip]) if each not in own]:
            message = f"The pull request also holds: {'; '.join(self._named(others))}"
            self.advisories.append(Advisory("OTHER_COMMITS", message))

    def _named(self, commits: list[str]) -> Iterator[str]:
        for each in commits[:_MOST_NAMED]:
            yield f"{each[:12]} {one_line(read_commit(self._repo, each).subject)}"
        if commits[_MOST_NAMED:]:
            yield f"and {len(commits) - _MOST_NAMED:,} more"

    def _require_replaceable(self, old: str, head: str, base_tip: str, branch: str) -> None:
        """Only an earlier commit of this very change gives way, and only to one that covers its files."""
        repo = self._repo
        own, followed = self._noted(self._family, ever=True), self._noted(*self._lineage[1:], ever=True)
        covered = {path for path, _, _ in differences(repo, repo.merge_base(base_tip, head) or head, head)}
        covered.update((self._family.integration or self._family.root).work.changed_files)
        following = self._family.root.following
        if following and following.fix and following.fix.replaces:
            # The fix of a conflict has taken over all that those commits did.
            own += [each for each in followed if is_ancestor(repo, each, following.fix.replaces)]
        lost = [
            each
            for each in commits_beyond(repo, old, [head, base_tip])
            if each not in own
            and not (each in followed and covered.issuperset(own_change(repo, read_commit(repo, each))))
        ]
        if lost:
            name = self._family.root.id
            into_a_worktree = "" if base_commit_of(self._family) else f"`rolemux apply {name} --worktree`, "
            message = (
                f"Nothing was pushed, since {branch} has commits that would be lost: "
                f"{listed(self._named(lost))}. To build on them, run {into_a_worktree}"
                f"`rolemux rebase {name} --onto {old[:12]}`, and then `rolemux pr {name}` again."
            )
            raise RoleMuxError("DIVERGED", message, exit_code=EXIT_FAILED)

    def _warnings(self, base: str, base_tip: str, head: str) -> Iterator[Advisory]:
        if would_conflict(self._repo, base_tip, head):
            rebase = f"rolemux rebase {self._family.root.id} --onto {base_tip[:12]}"
            yield Advisory(
                "CONFLICT", f"The pull request conflicts with {base}. Run `{rebase}`, then `pr` again."
            )
        if self._pulls.in_a_fork:
            message = (
                f"The proof of the approval is in your fork, where {self._pulls.repository} has to fetch it."
            )
            yield Advisory("IN_FORK", message)

    def _template(self, base: str, base_tip: str) -> str:
        """The base's, or else the one that GitHub would offer. The task's change has no say in it."""
        pulls = self._pulls
        template = template_in(self._repo, base_tip)
        if template is None and base != pulls.default_branch:
            template = template_in(self._repo, self._fetched_base(pulls.default_branch))
        if template is None:
            template = owners_template(pulls.api, pulls.repository)
        if template:
            message = (
                "The description follows the project's template. Its boxes and other questions are yours."
            )
            self.advisories.append(Advisory("TEMPLATE", message))
        return template or ""

    def _description(self, head: str, base_tip: str) -> Description:
        held = set(commits_beyond(self._repo, head, [base_tip]))
        known = (*reversed(self._lineage), *self._reviews_of(sorted(held)))
        families = (each for each in known if held.intersection(self._noted(each)))
        tasks = [task for family in families if (task := approved_task(family))]
        return description_of(self._workspace, tasks, self._pulls.host)

    def _open(self, branches: Branches, head: str, base_tip: str, description: str, draft: bool) -> Pull:
        own = self._noted(*self._lineage)
        first = [each for each in commits_beyond(self._repo, head, [base_tip]) if each in own][-1]
        title = inert(one_line(self._workspace.secrets().strike(read_commit(self._repo, first).subject), 120))
        pull = self._pulls.create(branches, title, description, draft=draft)
        if draft and not pull.draft:
            self.advisories.append(
                Advisory("NOT_A_DRAFT", "This repository has no drafts, so it is an ordinary one.")
            )
        return pull


def _review_id(amended: str) -> str:
    return f"amended-{amended[:8]}"


def _result(status: str, pull: Pull, made: str) -> Delivered:
    return Delivered(status, pull.html_url, pull.number, pull.head.ref, pull.base.ref, made, pull.draft)


_VERBS = {"opened": "Opened", "updated": "Updated", "unchanged": "Up to date:", "merged": "Already merged:"}


def _show_pr(outcome: Outcome[Delivered]) -> None:
    result = outcome.result
    say(f"{_VERBS[result.status]} {result.pull_request_url}")
    say(f"  {result.commit[:12]} on {result.branch}, for {result.base}{' (draft)' if result.draft else ''}")


@click.command("pr")
@task_argument(own=True)
@click.option("--base", metavar="BRANCH", help="The branch to merge into; by default the repository's own.")
@click.option("--draft", is_flag=True, help="Open it as a draft.")
@click.option("-m", "--message", metavar="TEXT", help="The commit's message, and a new pull request's title.")
@signoff_option
@click.option("--follow", is_flag=True, help="Wait for its checks and comments, and have them mended.")
@click.option("--timeout", type=click.FloatRange(min=0), metavar="S", help="Stop waiting after S seconds.")
@confirmed_option
@detach_option
@reports(_show_pr, only=Delivered)
def pr_command(
    task_id: str,
    base: str | None,
    draft: bool,
    message: str | None,
    signoff: bool,
    follow: bool,
    timeout: float | None,
    human_confirmed: bool,
    detach: bool,
) -> Outcome[Delivered] | Outcome[Standing]:
    """Open a GitHub pull request for an approved change.

    It commits on a branch of its own, leaving your checkout alone, and pushes that with the proof of the
    approval. After a follow-up it updates the same pull request. With --follow it goes on until that is
    green, and you approve each fix before it is pushed.
    """
    if not follow and (detach or timeout is not None):
        raise click.UsageError("--timeout and --detach need --follow.")
    if detach and timeout is not None:
        raise click.UsageError("With --detach, give --timeout to `rolemux wait` instead.")
    confirm = confirmation(human_confirmed)
    if follow:
        from rolemux.commands.follow import PullOptions, push_and_follow

        options = PullOptions(base, draft, message, signoff)
        return push_and_follow(task_id, confirm, options, timeout=timeout, detach=detach)
    with working() as workspace:
        return pr(workspace, task_id, confirm, base=base, draft=draft, message=message, signoff=signoff)
