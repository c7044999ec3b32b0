"""Reads the files that a person attaches, and keeps a copy beside the task, outside its record."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from rolemux.config.disk import replace_bytes
from rolemux.errors import RoleMuxError
from rolemux.outcome import Advisory
from rolemux.tasks.ids import root_id
from rolemux.tasks.inputs import Attachment, MediaType
from rolemux.tasks.limits import IMAGE_BYTES, TEXT_BYTES
from rolemux.tasks.task import Task
from rolemux.text import counted, decode_text, one_line, without_escapes
from rolemux.workspace.privacy import without_credentials
from rolemux.workspace.workspace import Workspace

_SIGNATURES: dict[MediaType, bytes] = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def read_attachment(workspace: Workspace, typed: str) -> tuple[Attachment, bytes]:
    """Its content says what it is, since a name often does not."""
    path = Path(os.path.expanduser(typed))
    try:
        with path.open("rb") as file:
            data = file.read(IMAGE_BYTES + 1)
    except OSError as error:
        raise RoleMuxError("USAGE", f"Cannot attach {typed}: {error.strerror}. Name a file.") from None
    image = next((kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)
    if len(data) > (limit := IMAGE_BYTES if image else TEXT_BYTES):
        what = "An image" if image else "A file that is no image"
        message = f"Cannot attach {typed}. {what} may have {limit:,} bytes, so attach a smaller one."
        raise RoleMuxError("TOO_LARGE", message)
    keys = 0
    if not image:
        text = without_escapes(_as_text(data, typed))
        keys = len(workspace.secrets().find_in_words(text))
        data = without_credentials(workspace, text).encode()
    name = one_line(without_credentials(workspace, path.name), 200)
    return Attachment(name, image or "text/plain", hashlib.sha256(data).hexdigest(), keys), data


def keys_struck(task: Task) -> Iterator[Advisory]:
    for each in task.inputs.attachments:
        if each.keys_struck:
            message = f"The roles get {each.name} with {counted(each.keys_struck, 'key')} struck from it."
            yield Advisory("KEYS_STRUCK", f"{message} Your file is unchanged.")


def keep_attachments(workspace: Workspace, task_id: str, contents: Mapping[Attachment, bytes]) -> None:
    for attachment, data in contents.items():
        replace_bytes(attachment_file(workspace, task_id, attachment), data)


def hand_on_attachments(workspace: Workspace, last: Task, task_id: str) -> None:
    """Copies, since the earlier task may be pruned first."""
    files = {each: attachment_file(workspace, last.id, each) for each in last.inputs.attachments}
    kept = {each: file.read_bytes() for each, file in files.items() if file.exists()}
    keep_attachments(workspace, task_id, kept)


def attached_text(workspace: Workspace, attachment: Attachment, file: Path) -> str:
    """In another clone a person may have put the original there, which still has its keys."""
    data = file.read_bytes()
    if hashlib.sha256(data).hexdigest() == attachment.sha256:
        return data.decode()
    return without_credentials(workspace, without_escapes(_as_text(data, str(file))))


def attachment_file(workspace: Workspace, task_id: str, attachment: Attachment) -> Path:
    """The agent CLIs tell an image's type by the ending."""
    name = f"{attachment.sha256}.{attachment.media_type.partition('/')[2]}"
    return workspace.folder(root_id(task_id)) / "attachments" / name


def _as_text(data: bytes, typed: str) -> str:
    try:
        text = decode_text(data, typed)
    except RoleMuxError:
        text = "\0"
    if "\0" in text:
        message = f"Cannot attach {typed}: it is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image."
        raise RoleMuxError("USAGE", f"{message} Convert it to one of those.")
    if not text.strip():
        raise RoleMuxError("USAGE", f"Cannot attach {typed}: it is empty. Check the path.")
    return text
