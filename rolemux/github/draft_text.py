"""What a pull request says. Words from a person or a model appear only as code, which GitHub leaves alone."""

import re
import textwrap

from rolemux.engine.gate_report import finding_lines, plan_markdown, unchecked, verdict_lines
from rolemux.github.markdown import bullets
from rolemux.tasks.family import Family
from rolemux.tasks.story import story_of
from rolemux.tasks.task import Task
from rolemux.text import counted, fenced, printable
from rolemux.workspace.privacy import portable
from rolemux.workspace.workspace import Workspace

# Six of these and their fences stay under GitHub's 65,536 characters for a description.
_SECTION_CHARACTERS = 10_000
_WIDTH = 100


def title_of(task: Task) -> str:
    return f"Review only, do not merge: {'the plan of ' if task.is_plan else ''}{task.id}"


def body_of(workspace: Workspace, family: Family, task: Task) -> str:
    gate, story = task.gates[-1], story_of(family, task)
    sections = {
        "Task": task.text,
        "Summary": f"{story.title}\n\n{story.description}".strip(),
        "Not verified": bullets(caveat.line for caveat in story.caveats),
        "Review": bullets(verdict_lines(family, task)),
        "Findings": bullets(finding_lines(task)),
        "Checks that passed": "\n".join(run.command for run in task.checks.runs),
    }
    parts = [
        "> [!WARNING]\n> **For review only. Do not merge this pull request.** "
        "RoleMux closes it and deletes its branches at the final decision.",
        f"It shows the {gate.kind} of `{task.id}` at gate `{gate.id}`. Comment as usual: "
        f"`rolemux approval sync {family.root.id}` sends the comments of people with write permission to the "
        f"{task.author}. Approving here does not decide the gate.",
    ]
    parts += filter(None, [unchecked(task).strip()])
    # Only their number, since the names may be of the user's unrelated files.
    if outside := {*task.work.out_of_scope, *task.work.unseen}:
        parts.append(
            f"Not shown: {counted(len(outside), 'file')} changed outside the scope or unseen by git."
        )
    parts += [f"### {name}\n{_inert(portable(workspace, text))}" for name, text in sections.items() if text]
    return "\n\n".join(parts)


def plan_file(workspace: Workspace, task: Task) -> bytes:
    assert task.plan
    parts = [f"# The plan of {task.id}", plan_markdown(task.plan)]
    if commands := (*task.checks.generators, *task.all_checks):
        parts.append("## At integration\n" + fenced("\n".join(commands), "sh"))
    return printable(portable(workspace, "\n\n".join(parts) + "\n")).encode()


def _inert(text: str) -> str:
    # A word joiner, which does not show, also stops the bots that read a description without its Markdown.
    text = re.sub(r"@(?=\w)|#(?=\d)", "\\g<0>\u2060", printable(text))
    text = "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in text.splitlines())
    shown = fenced(text[:_SECTION_CHARACTERS], "text")
    return shown if len(text) <= _SECTION_CHARACTERS else f"{shown}\nThe rest is in `rolemux approval show`."
