"""Runs before each OpenCode shell command: it asks no permission for one with no program, like `> a`."""

import sys

from rolemux.providers.permissions import Permissions

if __name__ == "__main__":
    folder, command = sys.argv[2], sys.argv[-1]
    sys.exit(Permissions.of_hook().refusal_to_run(command, folder))
