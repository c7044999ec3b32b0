"""The task that carries on from a completed one."""

from msgspec.structs import replace

from rolemux.tasks.approval import models_of, who_read_the_plan
from rolemux.tasks.family import Family
from rolemux.tasks.story import story_of
from rolemux.tasks.task import (
    Agents,
    Checks,
    Due,
    Guidance,
    QuickKind,
    Task,
    with_kind,
    with_story,
    with_work,
)


def follow_up(family: Family, last: Task, text: str, task_id: str, home: str, now: str) -> Task:
    """A new task that carries on from a completed one.

    `last` is the member that the person approved. The new task has no change yet.
    """
    # Not `established`: a provider that cannot resume in the new task's folder is simply briefed afresh.
    sessions = {
        role: replace(session, established=False, briefed=False, cut_short=False, guidance_sent=0)
        for role, session in last.agents.sessions.items()
    }
    earlier = (
        f"This is a new task. The files already hold an approved change, made for this request:\n{last.text}"
    )
    quotes = tuple(quote for quote in last.inputs.quotes if not quote.is_a_log)
    return Task(
        id=task_id,
        kind=QuickKind(follows=family.root.id),
        phase="implementing",
        text=text,
        created_at=now,
        home=home,
        settings=last.settings,
        inputs=replace(last.inputs, quotes=quotes, missed=()),
        scope=last.scope,
        # It has the narrowed checks, so its gate says which were dropped.
        checks=Checks(
            commands=last.checks.commands, generators=last.checks.generators, dropped=last.checks.dropped
        ),
        guidance=(Guidance("note", earlier),),
        due=Due("start"),
        agents=Agents(sessions=sessions),
    )


def carrying(task: Task, family: Family, last: Task) -> Task:
    """Takes over a change that is not committed, so that one review, gate and commit cover both."""
    story = story_of(family, last)
    covers = (
        "That change is not committed, so it is part of this one. A `title` and `description` cover both."
    )
    task = replace(task, guidance=(*task.guidance, Guidance("note", covers)))
    task = with_kind(task, carried_models=models_of(family), carried_plan=who_read_the_plan(family.root))
    caveats = tuple(caveat.line for caveat in story.caveats)
    task = with_story(task, title=story.title, description=story.description, caveats=caveats)
    task = with_work(
        task,
        baseline_fixed=True,
        snapshot=last.work.snapshot,
        changed_files=last.work.changed_files,
        generated=last.work.generated,
        already_modified=last.work.already_modified,
        edited_between_turns=last.work.edited_between_turns,
    )
    return replace(task, due=Due("start", task.subject))
