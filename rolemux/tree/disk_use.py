"""How much of the disk a task's worktree takes."""

import os
import time
from contextlib import suppress

from rolemux.config.disk import replace_text
from rolemux.gitstore.local_record import read_local
from rolemux.workspace.workspace import Workspace

# Adding up installed dependencies takes seconds, and `list` and `watch` ask often.
_DISK_USE_REMEMBERED_SECONDS = 600
_BLOCK_BYTES = 512


def disk_use(workspace: Workspace, task_id: str) -> int:
    """In bytes, and 0 without a worktree. Blocks that it shares with other files count too."""
    line = read_local(workspace.repo, task_id).line
    if line is None or not os.path.isdir(line.worktree.path):
        return 0
    remembered = workspace.folder(task_id) / f"disk-use-{line.worktree.stage}"
    with suppress(OSError, ValueError):
        if time.time() - remembered.stat().st_mtime < _DISK_USE_REMEMBERED_SECONDS:
            return int(remembered.read_text())
    size = 0
    for folder, _, names in os.walk(line.worktree.path):
        for name in names:
            with suppress(OSError):
                size += os.lstat(os.path.join(folder, name)).st_blocks * _BLOCK_BYTES
    with suppress(OSError):  # A host's sandbox may keep .git read-only.
        replace_text(remembered, str(size), durable=False)
    return size
