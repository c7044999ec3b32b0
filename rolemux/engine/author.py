"""The planner's or the implementer's one turn."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from rolemux.engine.ask import Reply, ask
from rolemux.engine.grants import question_about_refused_hosts, with_only_offers
from rolemux.engine.installing import install_what_was_granted
from rolemux.engine.operation import Halted, Operation
from rolemux.engine.reading import read_plan, read_work
from rolemux.engine.turn import Ending
from rolemux.tasks import authoring
from rolemux.tasks.failed_checks import disowned_check
from rolemux.tasks.next_step import status_of
from rolemux.tasks.steering import unless_stalled_with_words
from rolemux.tasks.task import Asking, Task
from rolemux.tasks.turns import BadReply, Tally
from rolemux.workspace.activity import unrecorded_reply


def plan(operation: Operation) -> None:
    operation.take_notes()
    reply, ending = _kept_or_asked(operation, partial(read_plan, operation.workspace, operation.task))
    operation.read_files()
    if isinstance(reply, Asking):
        reply = with_only_offers(operation, reply)
        taken = partial(authoring.asked, question=reply.question, needs=reply.needs)
    else:
        taken = partial(authoring.planned, plan=reply.plan, title=reply.title)
    operation.record(_subject, ending.counted, taken, unless_stalled_with_words)


def implement(operation: Operation) -> None:
    if question := question_about_refused_hosts(operation):
        operation.record(_subject, partial(replace, state=question))
        return
    before = operation.task
    with operation.neighbours.writing():
        if operation.task.checks.run_now:
            install_what_was_granted(operation)
            if operation.task.question:
                return
        operation.take_notes()
        operation.tree.expect("implementer")
        reply, ending = _kept_or_asked(operation, partial(read_work, operation.workspace, operation.task))
        halt = operation.read_files()
        if isinstance(reply, Asking):
            reply = with_only_offers(operation, reply)
            taken = partial(authoring.asked, question=reply.question, needs=reply.needs)
        else:
            taken = partial(authoring.implemented, report=reply, used_tools=ending.tally.tool_calls > 0)
        operation.record(_subject, ending.counted, taken, unless_stalled_with_words)
    if halt and not operation.task.question:
        raise Halted(halt)
    if run := disowned_check(before, operation.task):
        from rolemux.engine.base_check import take_to_a_person

        take_to_a_person(operation, run)


def _kept_or_asked(operation: Operation, read: Callable[[str | None], Reply]) -> tuple[Reply, Ending]:
    """The author's reply: one that was kept, or else a new one.

    A reply that arrived just before a kill is paid for, and its usage is already counted.
    """
    task = operation.task
    if kept := unrecorded_reply(operation.workspace, task, task.author):
        with suppress(BadReply):
            reply = read(kept)
            # A report is void if its files were discarded since, or went with a deleted worktree.
            if not isinstance(reply, authoring.Report) or authoring.has_new_work(task):
                return reply, Ending(task.author, Tally(), kept, None)
    return ask(operation, task.author, read)


def _subject(task: Task) -> str:
    return f"{status_of(task).replace('_', ' ').capitalize()}: {task.question or task.story.summary}"
