"""Has the planner's model write a task's request, and refuses one that gives the answer away."""

import json
from functools import partial

from msgspec import Struct

from rolemux.engine.ask import finished, with_retries
from rolemux.engine.operation import Operation
from rolemux.engine.turn import Ending, Errand, take_turn
from rolemux.gitstore.changes import Change, diff
from rolemux.gitstore.lone_commits import message_of
from rolemux.prompts.texts import role_text
from rolemux.replay.commits import answer_in, patch_of, split_commit
from rolemux.replay.leaks import Answer, given_away, new_interfaces, with_interfaces
from rolemux.replay.records import PastTask, Request, Suite
from rolemux.sandbox.forbidden import matches
from rolemux.sandbox.vendor_rules import forbidden_for
from rolemux.tasks import turns
from rolemux.tasks.authoring import with_guidance
from rolemux.tasks.limits import TEXT_BYTES, size_of
from rolemux.tasks.reply_forms import Words, parsed
from rolemux.tasks.task import Guidance, Task, with_story
from rolemux.text import fenced, listed
from rolemux.workspace.activity import unrecorded_reply
from rolemux.workspace.privacy import scrubber, without_credentials
from rolemux.workspace.workspace import Workspace

_MOST_TRIES = 3
_MOST_TESTS_NAMED = 30


class RequestReply(Struct):
    request: Words


def request_in(task: Task) -> Request:
    """What the writer's task holds: a request as its description, and a note for each refused reply."""
    text, halt = task.story.description, task.halt
    is_too_much = halt is not None and (
        halt.code == "TOO_LARGE" or halt.limit not in (None, "task_max_tokens")
    )
    has_failed = not text and (is_too_much or len(task.guidance) >= _MOST_TRIES)
    return Request(text=text, has_failed=has_failed, usage=task.usage())


def write_request(workspace: Workspace, past: PastTask, suite: Suite, operation: Operation) -> None:
    """The work of the writer's operation. `workspace` is the person's, which has the commit."""
    repo = workspace.repo
    with repo.only_looking():
        versions = split_commit(workspace, past.parent, past.commit, suite.checks)
        answer, change = answer_in(repo, versions), diff(repo, versions.old, versions.new)
        briefing = without_credentials(workspace, _briefing(workspace, past, change, answer))
    while not request_in(operation.task).is_settled:
        ending = _kept_or_asked(operation, briefing)
        try:
            text = _accepted(workspace, ending.reply, answer)
        except turns.BadReply as problem:
            refused = partial(with_guidance, guidance=Guidance("note", str(problem)))
            operation.record("Refuse the request", ending.counted, refused, _without_its_session)
        else:
            operation.record("Take the request", ending.counted, partial(with_story, description=text))
    operation.record("End", turns.closed, quietly=True)


def _without_its_session(task: Task) -> Task:
    return turns.without_sessions(task, "planner")


def _briefing(workspace: Workspace, past: PastTask, change: Change, answer: Answer) -> str:
    root, hidden = workspace.repo.root, workspace.config.values.sandbox.hidden
    secret = (*forbidden_for("", root).reads, *(str(root / path) for path in hidden))
    shown = {path: sides for path, sides in change.items() if not matches(secret, root / path)}
    parts = [
        f"The commit's message:\n\n{fenced(message_of(workspace.repo, past.commit)[:TEXT_BYTES])}",
        f"Its diff:\n\n{fenced(patch_of(workspace.repo, shown), 'diff')}",
        f"The tests that fail without it:\n\n{fenced(listed(past.hidden_tests, _MOST_TESTS_NAMED))}",
    ]
    if names := new_interfaces(answer):
        parts.append(f"They use these new names, which the request must give: {', '.join(names)}.")
    return "\n\n".join(parts)


def _kept_or_asked(operation: Operation, briefing: str) -> Ending:
    """One finished turn. A reply that arrived just before a kill is paid for, and already counted."""
    if kept := unrecorded_reply(operation.workspace, operation.task, "planner"):
        return Ending("planner", turns.Tally(), kept, None)
    refusals = [f"An earlier reply was refused. {each.text}" for each in operation.task.guidance]
    prompt = "\n\n".join([briefing, *refusals])
    errand = Errand(role_text("request_writer.md"), json.loads(role_text("request_writer.schema.json")))

    def attempt() -> Ending:
        operation.record("Start the planner afresh", _without_its_session, quietly=True)
        return finished(operation, take_turn(operation, "planner", prompt, errand))

    return with_retries(operation, "planner", attempt)


def _accepted(workspace: Workspace, reply: str | None, answer: Answer) -> str:
    text = parsed(reply, RequestReply, scrubber(workspace)).request.strip()
    if not text or size_of(text) > TEXT_BYTES // 2:
        raise turns.BadReply("`request` must be a few paragraphs of text.")
    if leaks := given_away(text, answer):
        quoted = fenced("\n".join(leaks[:10]))
        raise turns.BadReply(f"It gave away this of the answer. Describe the behaviour instead.\n\n{quoted}")
    return with_interfaces(text, answer)
