"""A task that an older release stored, whose states embed a draft that the reviewer rejected."""

import pytest

from tests.releases import resting
from tests.releases.test_resting import STORED, Stored
from tests.sharing.test_push_pull import collect_garbage, every_object, states, tip
from tests.support.project import Project

FOLDERS = [folder for folder, state in STORED if state == "fixed"]


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def old(request, tmp_path, provider):
    return Stored(tmp_path / "checkout", provider, request.param, "fixed")


@pytest.fixture
def draft(old):
    return old.git("rev-parse", "refs/rolemux/tasks/job:snapshots/reviewed/after/a.py").strip()


@pytest.fixture
def origin(old, tmp_path):
    resting.with_origin(old, tmp_path)
    return Project(tmp_path / "origin.git")


def history(project):
    return project.git("log", "--format=%at %s", "refs/rolemux/tasks/job")


def test_its_unpushed_history_travels_without_the_draft_which_stays_here(old, draft, origin, tmp_path):
    before, shown = history(old), old.rolemux("status", "job", "--full").json
    clone = Project(tmp_path / "clone", old.provider)

    assert states(old.rolemux("push")) == {"job": "pushed"}
    assert states(clone.rolemux("pull")) == {"job": "new"}

    assert draft not in every_object(origin)
    collect_garbage(old, origin, clone)
    assert draft in every_object(old)
    assert history(clone) == history(old) == before
    assert old.rolemux("status", "job", "--full").json == shown
    assert clone.rolemux("diff", "job").diff == old.rolemux("diff", "job").diff != ""


def test_the_states_that_the_remote_has_are_not_rewritten(old, origin):
    first = old.git("rev-list", "--max-parents=0", "refs/rolemux/tasks/job").strip()
    old.git("push", "-q", "origin", f"{first}:refs/rolemux/tasks/job")

    assert states(old.rolemux("push")) == {"job": "pushed"}

    assert first in origin.git("rev-list", "refs/rolemux/tasks/job")


def test_where_another_remote_may_have_the_history_the_person_is_asked(old, draft, origin, tmp_path):
    old.git("remote", "add", "fork", tmp_path / "fork.git")
    before = tip(old, "job")

    refused = old.rolemux("push")

    assert refused.code == "CONFIRMATION_REQUIRED" and "earlier drafts" in refused.error["message"]
    assert draft not in every_object(origin)
    assert states(old.rolemux("push", "--human-confirmed")) == {"job": "pushed"}
    assert tip(origin, "job") == before
