"""What a person is advised to do once a change is committed."""

import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from rolemux.gitstore.push_command import push_command
from rolemux.outcome import Advisory
from rolemux.text import listed
from rolemux.workspace.workspace import Workspace

# The files that say what is installed, each with the command that installs it. Lock files come first.
_INSTALLED_BY = {
    "package-lock.json": "npm install",
    "pnpm-lock.yaml": "pnpm install",
    "yarn.lock": "yarn install",
    "bun.lock*": "bun install",
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "pdm.lock": "pdm sync",
    "Pipfile.lock": "pipenv sync",
    "Gemfile.lock": "bundle install",
    "composer.lock": "composer install",
    "mix.lock": "mix deps.get",
    "pubspec.lock": "dart pub get",
}
# These hold more than dependencies, or do not say which tool installs them.
_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "requirements*.txt", "Pipfile", "Gemfile"),
    *("composer.json", "mix.exs", "pubspec.yaml"),
)


def next_after_commit(checkout: Workspace, branch: str | None, *, from_a_worktree: bool) -> str:
    """The commands that share the commit. A task's worktree is on no branch, so they run in the checkout."""
    commands = []
    if from_a_worktree:
        commands.append(f"cd {shlex.quote(str(checkout.repo.root))}")
    if push := push_command(checkout.repo, branch):
        commands += [push, "rolemux push"]
    return " && ".join(commands)


def install_advisories(changed_files: Iterable[str]) -> list[Advisory]:
    """A task installs into its own tree, so the checkout may lack what the commit needs."""
    paths, commands = [], []
    for path in map(PurePosixPath, changed_files):
        command = next((how for name, how in _INSTALLED_BY.items() if fnmatchcase(path.name, name)), None)
        if command or any(fnmatchcase(path.name, name) for name in _MANIFESTS):
            paths.append(str(path))
        if command:
            commands.append(f"`{command}`" + (f" in {path.parent}" if path.parent.name else ""))
    if not paths:
        return []
    advice = f"Run {listed(commands)}." if commands else "If its dependencies changed, install them."
    message = f"The commit changes {listed(paths)}, and nothing was installed in your checkout. {advice}"
    return [Advisory("INSTALL_NEEDED", message)]
