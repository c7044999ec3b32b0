from pathlib import Path

from tests.github.conftest import github, hub  # noqa: F401
from tests.sharing.conftest import author, clone, remote, teammate  # noqa: F401
from tests.support.project import Project
from tests.support.scripted import approve, done, write


def at_gate(project, name, files, *options):
    """A worktree task whose implementer writes `files`."""
    project.implementer.will(
        *(write(path, text) for path, text in files.items()), done(), when=f"Task {name}"
    )
    project.reviewer.will(approve(), when=f"Task {name}")
    gate = project.rolemux(
        "run", f"Task {name}", "--id", name, "--worktree", "--scope", ",".join(files), *options
    )
    assert gate.status == "approval_required", gate
    return gate


def approved(project, name, files, *options):
    gate = at_gate(project, name, files, *options)
    assert project.decide(gate).phase == "completed"
    return inside(project, gate)


def inside(project, result):
    return Project(Path(result.worktree), project.provider)


def worktrees(project):
    """The folders of those that git lists, apart from the checkout."""
    lines = project.git("worktree", "list", "--porcelain").splitlines()
    return [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")][1:]


def head(project):
    return project.git("rev-parse", "HEAD").strip()
