"""The files that a message names as `@path`."""

import os
import re
from pathlib import Path

from rolemux.errors import RoleMuxError
from rolemux.providers.api.files import READ_BYTES, Files, ToolError
from rolemux.providers.protocol import Notice
from rolemux.text import fenced, one_line

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"|(\S+))')
# What a sentence may put right after a name.
_ENDING = re.compile(r"('s|[.,;:!?)])+$")


def attachments(typed: str, files: Files) -> tuple[list[str], list[Notice]]:
    """Each file's text, and what to tell the person. A word that names no file is just text."""
    texts, notices = {}, []
    for quoted, word in _MENTION.findall(typed):
        path = quoted or word
        if word and not os.path.isfile(_full_path(word, files)):
            path = _ENDING.sub("", word)
        if not os.path.isfile(_full_path(path, files)):
            if "/" in path:
                notices.append(Notice("NOT_ATTACHED", f"@{one_line(path)} is no file, so it stays text."))
            continue
        try:
            texts[path] = f"The file {path}:\n{fenced(files.read_file(path))}"
        except (ToolError, OSError) as error:
            message = (
                f"@{path} cannot be attached. {error} Leave out the @, or pipe the text into `rolemux ask`."
            )
            raise RoleMuxError("USAGE", message) from None
        if _full_path(path, files).stat().st_size > READ_BYTES:
            notices.append(
                Notice("FILE_CUT", f"Only the first {READ_BYTES // 1000} KB of {path} are attached.")
            )
    return list(texts.values()), notices


def _full_path(name: str, files: Files) -> Path:
    if name.startswith("~/"):
        name = os.path.expanduser(name)
    return files.root / name
