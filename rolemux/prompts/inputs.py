"""What a role is told of a task's quotes and attachments."""

from collections.abc import Iterator

from rolemux.prompts.texts import fragment
from rolemux.tasks.task import Task
from rolemux.text import fenced, one_line
from rolemux.workspace.attachments import attachment_file
from rolemux.workspace.workspace import Workspace


def inputs_text(workspace: Workspace, task: Task) -> Iterator[str]:
    for quote in task.inputs.quotes:
        yield fragment("quote", source=one_line(quote.source, 300), text=fenced(quote.text))
    for attachment in task.inputs.attachments:
        file, name = attachment_file(workspace, task.id, attachment), one_line(attachment.name, 200)
        if not file.exists():
            yield fragment("attachment-missing", name=name)
        elif attachment.is_image:
            yield fragment("attached-image", name=name)
        else:
            yield fragment("attached-text", name=name, text=fenced(file.read_text(encoding="utf-8")))
