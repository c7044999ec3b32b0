"""The follow-up that mends a pull request, and the replies that its approval allows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from rolemux.tasks.approval import approved_task, models_of, who_read_the_plan
from rolemux.tasks.family import Family
from rolemux.tasks.inputs import Quote
from rolemux.tasks.pull_request import Comment, Fix, Following, entries_that_fit, versions_of
from rolemux.tasks.story import story_of
from rolemux.tasks.task import COMMENTER, Finding, Guidance, Halt, Task, with_kind, with_review, with_story
from rolemux.text import one_line

_ABOUT_CHECKS = (
    "The quoted output comes from the project's CI, which may differ from this machine. Find the cause, and "
    "mend it without weakening or skipping a check. If the failure is not the change's doing, such as an "
    "outage, the implementer changes nothing for it and says why in `summary`."
)
_ABOUT_COMMENTS = (
    "Each comment on the pull request is a finding. The implementer makes the change that it asks for, if "
    "that is right and belongs to this pull request. Any other comment, also a question or a mere remark, "
    "goes into `disputed`. Once a person has approved, that reason is posted as the reply, so it should be "
    "short, polite and written to the comment's author."
)


class Reply(NamedTuple):
    """What RoleMux will say in one thread."""

    thread: int | None
    """The id of the thread's first comment. None stands for the pull request's conversation."""
    findings: tuple[Finding, ...]


def with_following(task: Task, **changes: Any) -> Task:
    assert task.following
    return replace(task, following=replace(task.following, **changes))


def as_a_fix(task: Task, following: Following, requests: Sequence[str]) -> Task:
    """Makes a new follow-up the next fix of a pull request. `requests` are what the person asked of that."""
    number = following.fix.number + 1 if following.fix else 1
    own = Following(following.url, following.number, imported=following.imported)
    earlier = "\n\n".join(requests)
    note = f"This is a new task. The files hold an approved change, now a pull request, made for:\n{earlier}"
    return replace(task, following=replace(own, fix=Fix(number)), guidance=(Guidance("note", note),))


def with_failures(task: Task, logs: Sequence[Quote]) -> Task:
    """Gives a fix the output of the checks that failed."""
    if not logs:
        return task
    inputs = replace(task.inputs, quotes=(*task.inputs.quotes, *logs))
    return replace(task, inputs=inputs, guidance=(*task.guidance, Guidance("note", _ABOUT_CHECKS)))


def with_comments(task: Task, comments: Sequence[Comment]) -> Task:
    """Gives a fix a finding for each comment that fits. The others stay new, for the next fix."""
    assert task.following and task.following.fix
    entries = entries_that_fit(task.following.imported, comments)
    if not entries:
        return task
    taken = comments[: len(entries)]
    findings, threads = [], {}
    for number, (comment, entry) in enumerate(zip(taken, entries, strict=True), 1):
        findings.append(Finding("major", entry, id=f"F{number}", reviewer=COMMENTER, model=comment.author))
        threads[f"F{number}"] = comment.thread
    task = with_following(
        task,
        imported=task.following.imported | versions_of(taken),
        fix=replace(task.following.fix, unanswered=threads),
    )
    task = with_review(task, findings=tuple(findings))
    return replace(task, guidance=(*task.guidance, Guidance("note", _ABOUT_COMMENTS)))


def replacing(task: Task, families: Sequence[Family], title: str, head: str, onto: str) -> Task:
    """Has a fix stand for all the commits of a pull request, which `families` made, the oldest first.

    It needs a review, and an implementer only if `rebase` finds a conflict on the way to `onto`.
    """
    assert task.following and task.following.fix
    task = with_following(task, fix=replace(task.following.fix, replaces=head, onto=onto))
    descriptions, caveats = [], []
    models: dict[str, list[str]] = {}
    for family in families:
        story = story_of(family, approved_task(family) or family.root)
        descriptions.append(story.description)
        caveats += [caveat.line for caveat in story.caveats]
        for role, used in models_of(family).items():
            models[role] = list(dict.fromkeys([*models.get(role, ()), *used]))
    description = "\n\n".join(filter(None, descriptions))
    task = with_story(task, title=title, description=description, caveats=tuple(dict.fromkeys(caveats)))
    task = with_kind(task, carried_models=models, carried_plan=who_read_the_plan(families[0].root))
    covers = "This task's change is the whole pull request, so its `title` and `description` cover all of it."
    return replace(task, phase="code_review", due=None, guidance=(*task.guidance, Guidance("note", covers)))


def replies_due(task: Task) -> list[Reply]:
    """One reply for each thread whose comments the fix has taken, until that reply is posted."""
    if not (task.following and task.following.fix):
        return []
    unanswered = task.following.fix.unanswered
    by_thread: dict[int | None, list[Finding]] = {}
    for finding in task.review.findings:
        if finding.id in unanswered:
            by_thread.setdefault(unanswered[finding.id], []).append(finding)
    return [Reply(thread, tuple(findings)) for thread, findings in by_thread.items()]


def answered(task: Task, reply: Reply) -> Task:
    assert task.following and task.following.fix
    fix = task.following.fix
    left = {name: thread for name, thread in fix.unanswered.items() if thread != reply.thread}
    return with_following(task, fix=replace(fix, unanswered=left))


def reply_lines(task: Task) -> list[str]:
    """What will be said of each comment, for the gate. A reason is given whole, as it will be posted."""
    lines = []
    for reply in replies_due(task):
        for finding in reply.findings:
            answer = f"Not changed: {finding.dispute}" if finding.dispute else "Addressed."
            lines.append(f"{one_line(finding.message, 200)}\nReply: {answer}")
    return lines


def awaits_its_push(task: Task) -> bool:
    """Whether a person has approved a followed task's change, which is not on the pull request yet."""
    if task.phase != "completed" or task.following is None or not task.gates:
        return False
    return task.following.gate != task.gates[-1].id


def delivered(task: Task, url: str, commit: str, now: float) -> Task:
    """The task after a push. If its pull request is followed, the checks of that commit count from now on."""
    task = replace(task, delivered_as=url)
    if task.following is None:
        return task
    if task.following.url != url:
        return replace(task, following=None)
    task = with_following(task, gate=task.gates[-1].id)
    if task.following and task.following.commit == commit:
        return task
    if task.following and not task.following.is_open:
        task = no_longer_followed(task)
    return with_following(task, commit=commit, since=int(now))


def followed(task: Task, following: Following, commit: str, now: float) -> Task:
    """The task with a commit to follow. Of `following`, a known pull request takes only what may change."""
    task = replace(task, following=task.following or following)
    task = delivered(task, following.url, commit, now)
    return due_again(task, following.imported)


def due_again(task: Task, imported: dict[str, str]) -> Task:
    return with_following(task, state="due", problem=None, imported=imported)


def green(task: Task) -> Task:
    """The task whose pull request is green. Later comments start a new row of fixes."""
    assert task.following
    fix = task.following.fix
    return with_following(task, state="green", fix=fix and replace(fix, number=0))


def found_nothing_to_mend(task: Task) -> bool:
    """Whether a fix for failed checks alone has stopped with no change, as it should for an outage."""
    fix = task.following and task.following.fix
    if not fix or fix.unanswered or fix.replaces or task.work.changed_files:
        return False
    return isinstance(task.state, Halt) and task.state.status == "no_progress"


def no_longer_followed(task: Task) -> Task:
    return with_following(task, state="ended", problem=None)
