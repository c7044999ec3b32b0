"""The title and description of the pull request that delivers a change, from the task's record."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rolemux.engine.gate_report import finding_lines, unchecked, verdict_lines
from rolemux.github.markdown import block, inert
from rolemux.github.pulls import OWN_MARK
from rolemux.tasks.commit_message import commit_subject
from rolemux.tasks.story import story_of
from rolemux.tasks.task import ReviewKind, Task
from rolemux.text import one_line
from rolemux.workspace.privacy import portable
from rolemux.workspace.workspace import Workspace

_END = "<!-- /rolemux -->"
_OWN_PART = re.compile(f"{OWN_MARK}.*?{_END}", re.DOTALL)
# Two thirds of what GitHub allows, which leaves room for what people add.
_ROOM = 42_000
_MOST_TASKS = 20


def description_of(workspace: Workspace, tasks: Sequence[Task], host: str) -> str:
    """`tasks` are the approved ones whose commits the pull request holds, the oldest first."""
    shown = tasks[-_MOST_TASKS:]
    parts = [part for task in shown for part in _about(workspace, task, len(shown))]
    issues = (task.inputs.issue for task in tasks)
    parts += dict.fromkeys(
        f"Closes {issue.repository}#{issue.number}" for issue in issues if issue and issue.host == host
    )
    return "\n\n".join([OWN_MARK, *parts, _END])


def with_description(body: str | None, description: str) -> str:
    """What people have written around RoleMux's part stays."""
    replaced, count = _OWN_PART.subn(lambda _: description, body or "", count=1)
    return replaced if count else f"{replaced}\n\n{description}".lstrip()


def _about(workspace: Workspace, task: Task, among: int) -> Iterator[str]:
    family = workspace.family(task.id)
    story = story_of(family, task)

    def quoted(text: str) -> str:
        return block(portable(workspace, text), min(_ROOM // among // 6, 10_000))

    if among > 1:
        yield f"## {inert(commit_subject(family, task))}"
    request = "" if isinstance(task.kind, ReviewKind) else task.text
    if story.description or request:
        yield quoted(story.description or request)
    yield from filter(None, [unchecked(task).strip()])
    if story.caveats:
        yield f"**Not verified**\n{quoted(_bullets(caveat.line for caveat in story.caveats))}"
    if task.review.person_only:
        paths = quoted(_bullets(task.review.person_only))
        yield f"**Edited by the approver, and seen by no reviewer**\n{paths}"
    record = {
        "Request": request,
        "Checks that passed": _bullets(run.command for run in task.checks.runs),
        "Review": _bullets([*verdict_lines(family, task), *finding_lines(task)]),
    }
    sections = "\n\n".join(f"**{name}**\n{quoted(text)}" for name, text in record.items() if text)
    author = (
        f"Written by {inert(one_line(task.story.written_by))}, reviewed"
        if task.story.written_by
        else "Reviewed"
    )
    summary = (
        f"{author} with RoleMux, and approved by a person at gate {task.gates[-1].id} of {family.root.id}"
    )
    yield f"<details><summary>{summary}</summary>\n\n{sections}\n\n</details>"


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {one_line(line, 600)}" for line in lines)
