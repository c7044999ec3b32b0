import itertools

import pytest

from tests.support.project import Project

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def edited(**lines):
    """LINES, with `l3="new"` in place of line 3."""
    return "".join(f"{lines.get(f'l{number}', f'line {number}')}\n" for number in range(1, 21))


def completed(project, name="fix", files=None, *options):
    files = files or {"a.py": "a = 2\n"}
    gate = project.at_gate("Change a", "--id", name, *options, scope=",".join(files), files=files)
    assert project.decide(gate).phase == "completed"
    return name


def carried_over(clone, task):
    assert clone.rolemux("pull").exit_code == 0
    assert clone.rolemux("trust", task, "--human-confirmed").exit_code == 0
    return clone.rolemux("apply", task)


@pytest.fixture
def author(project):
    project.commit({"long.txt": LINES})
    return project


@pytest.fixture
def remote(author, tmp_path):
    """A bare repository that is the author's origin, and has their main branch."""
    bare = Project(tmp_path / "origin.git")
    author.git("init", "-q", "--bare", bare.root)
    author.git("remote", "add", "origin", bare.root)
    author.git("push", "-qu", "origin", "main")
    return bare


@pytest.fixture
def clone(author, remote, tmp_path):
    numbers = itertools.count(1)

    def cloned(*options):
        folder = tmp_path / f"clone-{next(numbers)}"
        author.git("clone", "-q", *options, f"file://{remote.root}", folder)
        return Project(folder, author.provider)

    return cloned


@pytest.fixture
def teammate(clone):
    return clone()
