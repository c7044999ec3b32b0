"""Gathers a new task's issue and attachments, and hands its images to a turn."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from rolemux.config.disk import replace_text
from rolemux.engine.operation import Halted, Operation
from rolemux.errors import RoleMuxError
from rolemux.providers.protocol import Image
from rolemux.providers.registry import open_provider
from rolemux.tasks.inputs import Attachment, Inputs, Issue, quoted
from rolemux.tasks.limits import MOST_ATTACHMENTS
from rolemux.tasks.roles import Profile
from rolemux.tasks.task import Halt, Task
from rolemux.workspace.attachments import attachment_file, keep_attachments, read_attachment
from rolemux.workspace.privacy import harmless, portable_message
from rolemux.workspace.workspace import Workspace


def gathered(
    workspace: Workspace, issue: tuple[Issue, str] | None, paths: Sequence[str]
) -> tuple[Inputs, dict[Attachment, bytes]]:
    if len(paths) > MOST_ATTACHMENTS:
        raise RoleMuxError("USAGE", f"A task takes {MOST_ATTACHMENTS} attachments at most. Leave some out.")
    contents = dict(read_attachment(workspace, path) for path in paths)
    if issue is None:
        return Inputs(attachments=tuple(contents)), contents
    found, text = issue
    quote = quoted(f"GitHub issue {found.number} of {found.repository}", harmless(workspace, text))
    return Inputs(found, (quote,), tuple(contents)), contents


def accept_attachments(
    workspace: Workspace, task: Task, contents: Mapping[Attachment, bytes], rivals: Sequence[Profile]
) -> None:
    """Keeps a new task's attachments, or refuses an image that one of its models cannot take.

    It comes before the record, so that no role is paid for work that a later one cannot carry on.
    """
    profiles = [*task.settings.profiles.values(), *task.settings.panel, *rivals]
    if any(each.is_image for each in contents) and (lack := _without_images(workspace, profiles)):
        raise RoleMuxError("NO_IMAGES", f"{lack} Choose another model, or describe the image in words.")
    keep_attachments(workspace, task.id, contents)


def images_for(operation: Operation, role: str) -> tuple[Image, ...]:
    """The attached images for a role's next turn. A session gets them until it has answered once."""
    workspace, task = operation.workspace, operation.task
    if role in task.agents.sessions and task.agents.sessions[role].established:
        return ()
    images, missing = [], []
    for attachment in dict.fromkeys(task.inputs.attachments):
        file = attachment_file(workspace, task.id, attachment)
        if not file.exists():
            missing.append(attachment)
        elif attachment.is_image:
            images.append(Image(file, attachment.media_type))
    if missing:
        _go_without(operation, role, missing)
    if images and (lack := _without_images(workspace, [task.profile(role)])):
        raise Halted(Halt("failed", "NO_IMAGES", lack, role=role))
    return tuple(images)


def _go_without(operation: Operation, role: str, missing: list[Attachment]) -> None:
    """Stops the first time, since it may be the specification. After that, the record tells the gate."""
    workspace, task = operation.workspace, operation.task
    files = {each: attachment_file(workspace, task.id, each) for each in missing}
    if new := [each for each in missing if _is_first_to_ask(workspace, files[each])]:
        places = "; ".join(f"{each.name} to {files[each]}" for each in new)
        message = (
            f"What was attached to this task is not on this machine. Copy {places}, and retry. "
            "If you retry without it, so do the roles, and the gate says so."
        )
        raise Halted(Halt("failed", "ATTACHMENT_MISSING", portable_message(workspace, message), role=role))
    missed = tuple(sorted({*task.inputs.missed, *(each.name for each in missing)}))
    if missed != task.inputs.missed:
        inputs = replace(task.inputs, missed=missed)
        operation.record("Go on without an attachment", lambda task: replace(task, inputs=inputs))


def _is_first_to_ask(workspace: Workspace, file: Path) -> bool:
    """Whether no earlier command has asked for `file`. Every role that this one starts waits for it."""
    mark, command = file.with_suffix(".asked"), str(workspace.began)
    if not mark.exists():
        replace_text(mark, command)
    return mark.read_text() == command


def _without_images(workspace: Workspace, profiles: Iterable[Profile]) -> str:
    """A sentence about the first model that cannot take an image, if there is one."""
    for profile in {each.label: each for each in profiles}.values():
        if not open_provider(profile.provider, workspace.config).takes_images(profile.model):
            return f"{profile.label} cannot take an image."
    return ""
