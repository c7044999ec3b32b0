"""The title and description of the pull request that delivers a change, from the task's record."""

from collections.abc import Iterator, Sequence

from rolemux.engine.gate_report import finding_lines, unchecked, verdict_lines
from rolemux.github.markdown import block, bullets, inert, unticked
from rolemux.github.template_text import Description
from rolemux.tasks.commit_message import commit_subject
from rolemux.tasks.evidence import sentences
from rolemux.tasks.story import story_of
from rolemux.tasks.task import ReviewKind, Task
from rolemux.text import one_line
from rolemux.workspace.privacy import portable
from rolemux.workspace.workspace import Workspace

# Two thirds of what GitHub allows, which leaves room for what people add.
_ROOM = 42_000
_MOST_TASKS = 20


def description_of(workspace: Workspace, tasks: Sequence[Task], host: str) -> Description:
    """`tasks` are the approved ones whose commits the pull request holds, the oldest first."""
    shown = tasks[-_MOST_TASKS:]
    parts = [part for task in shown for part in _about(workspace, task, len(shown))]
    issues = (task.inputs.issue for task in tasks)
    closed = dict.fromkeys(
        f"Closes {issue.repository}#{issue.number}" for issue in issues if issue and issue.host == host
    )
    testing = _testing(workspace, shown)
    return Description(unticked("\n\n".join(parts)), unticked(testing), "\n\n".join(closed))


def _testing(workspace: Workspace, tasks: Sequence[Task]) -> str:
    commands = dict.fromkeys(run.command for task in tasks for run in task.checks.runs)
    if not commands:
        return "RoleMux ran no checks."
    return (
        f"RoleMux ran these checks, and they passed:\n{block(portable(workspace, bullets(commands)), 3000)}"
    )


def _about(workspace: Workspace, task: Task, among: int) -> Iterator[str]:
    family = workspace.family(task.id)
    story = story_of(family, task)

    def quoted(text: str) -> str:
        return block(portable(workspace, text), min(_ROOM // among // 7, 10_000))

    if among > 1:
        yield f"## {inert(commit_subject(family, task))}"
    request = "" if isinstance(task.kind, ReviewKind) else task.text
    if story.description or request:
        yield quoted(story.description or request)
    yield from filter(None, [unchecked(task).strip()])
    if evidence := sentences(task.evidence, most=5):
        uncut = "\n".join(f"- {sentence}" for sentence in evidence)  # Each has its verb after the names.
        yield f"**Evidence**\n{quoted(uncut)}"
    if story.caveats:
        yield f"**Not verified**\n{quoted(bullets(caveat.line for caveat in story.caveats))}"
    if task.review.person_only:
        paths = quoted(bullets(task.review.person_only))
        yield f"**Edited or dropped by the approver, after the review**\n{paths}"
    record = {
        "Request": request,
        "Checks that passed": bullets(run.command for run in task.checks.runs),
        "Review": bullets([*verdict_lines(family, task), *finding_lines(task)]),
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
