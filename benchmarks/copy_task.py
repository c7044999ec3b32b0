"""Makes many tasks out of one. Its arguments are the task's id and the number of copies.

The release that is measured runs it, in the repository, so that the copies are in its own format.
"""

import sys
from pathlib import Path

import pygit2
from msgspec.structs import replace

from rolemux.gitstore.local_record import read_local, update_local
from rolemux.workspace.workspace import Workspace

workspace = Workspace(Path.cwd())
pygit2.settings.enable_fsync_gitdir(False)
task, local = workspace.tasks.load(sys.argv[1]), read_local(workspace.repo, sys.argv[1])
for number in range(int(sys.argv[2])):
    update_local(workspace.repo, f"copy-{number}", lambda _: local)
    workspace.tasks.create(replace(task, id=f"copy-{number}"), "Copy")
