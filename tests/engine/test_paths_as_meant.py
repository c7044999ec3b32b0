"""Paths in a scope or a sentence mean what the person meant."""

import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from rolemux.tasks.task import with_kind
from rolemux.workspace.privacy import without_local_paths
from rolemux.workspace.workspace import Workspace
from tests.support.scripted import approve, ask, done, meanwhile, plan, unit, write


@pytest.mark.parametrize("folder", ["src/Shop.Api", "src/chart.js"])
def test_a_planner_is_told_that_a_dotted_folder_overlaps_a_glob(project, folder):
    project.write("src/chart.js/index.cs", "")
    api, rest = unit("api", folder), unit("rest", "src/**/*.cs")
    project.planner.will(plan(api, rest), plan(api, rest | {"depends_on": ["api"]}))

    assert project.rolemux("plan", "start", "--task", "Build it").status == "planned"
    assert f"scopes overlap: {folder} and src/**/*.cs" in project.planner.last_request.prompt


def test_such_units_of_a_stored_plan_run_one_after_the_other(project):
    job = project.approved_plan(unit("api"), unit("rest", "src/**/*.cs"))

    def with_a_dotted_folder(task):
        api, rest = task.plan.units
        return with_kind(task, plan=replace(task.plan, units=(replace(api, scope=("src/Shop.Api",)), rest)))

    Workspace(project.root).record(job, "As an earlier release allowed", with_a_dotted_folder)

    assert project.rolemux("status", job).next_action == "advance"

    def time_for_the_other_to_start():
        time.sleep(0.5)

    for name, path in {"api": "src/Shop.Api/A.cs", "rest": "src/B.cs"}.items():
        turn = meanwhile(time_for_the_other_to_start), write(path, "class C {}\n"), done()
        project.implementer.will(*turn, when=f"Instructions for {name}")
    project.reviewer.will(approve(), approve(), approve())
    gate = project.rolemux("resume", job)

    assert gate.approval_kind == "code", gate
    assert gate.changed_files == ["src/B.cs", "src/Shop.Api/A.cs"]


def test_a_file_without_a_suffix_is_not_in_the_way_of_a_glob(project):
    project.commit({"Makefile": "all:\n"})
    first, second = project.started("Build", scope="Makefile"), project.started("Tidy", scope="**/*.py")
    results = []
    beside = meanwhile(lambda: results.append(project.rolemux("implement", second)))
    project.implementer.will(beside, write("Makefile", "test:\n"), done(), when="Build")
    project.implementer.will(write("a.py", "a = 2\n"), done(), when="Tidy")

    project.rolemux("implement", first)

    assert results[0].status == "implemented"


@pytest.mark.parametrize("entry", ["lib", "lib/new.ts", "lib/**/*.ts"])
def test_a_scope_typed_from_a_subfolder_gets_the_path_from_the_root(project, entry):
    project.commit({"apps/web/lib/a.ts": ""})

    started = project.rolemux("quick", "start", "--task", "Tidy", "--scope", entry, folder="apps/web")

    assert f"apps/web/{entry}" in started.advisories["SCOPE_FROM_ROOT"]


def test_a_scope_from_the_root_needs_no_advice_in_a_subfolder(project):
    scope = "src/b.py,new,**/*.md"
    starting = ("quick", "start", "--task", "Tidy", "--scope", scope, "--check", "true")

    assert not project.rolemux(*starting, folder="src").advisories


def test_models_read_the_persons_paths_as_typed_and_the_record_does_not_hold_them(project, home):
    text = f"Redirect {project.root} to {project.root}/login"
    answer, feedback = f"Serve {home}/site", f"Also {project.root}/logout"
    project.implementer.will(ask("From where?"), write("a.py", "a = 2\n"), done())
    project.implementer.will(write("a.py", "a = 3\n"), done())
    project.reviewer.will(approve())
    task = project.started(text)
    project.rolemux("implement", task)
    project.rolemux("implement", "answer", task, "--answer", answer)
    project.decide(project.rolemux("code", "review", task), "request_changes", feedback)

    assert all(words in project.implementer.last_request.history for words in (text, answer, feedback))
    assert text in project.reviewer.last_request.prompt
    record = project.git("log", "-p", f"refs/rolemux/tasks/{task}")
    assert str(project.root) not in record and str(home) not in record


def test_a_checkout_right_below_the_root_is_no_secret_and_may_be_a_url():
    at_bin = SimpleNamespace(repo=SimpleNamespace(root=Path("/bin")))
    at_bin.checkout = at_bin

    stored = without_local_paths(at_bin, "Redirect /bin to /bin/sign-in, in /bin/sh.")

    assert stored == "Redirect /bin to /bin/sign-in, in sh."


def test_prune_forgets_the_typed_words_of_the_tasks_that_it_removes(project):
    gone, staying = (f"{verb} {project.root}/site" for verb in ("Remove", "Serve"))
    project.rolemux("abandon", project.started(gone))
    project.started(staying)

    assert len(project.rolemux("prune").pruned) == 1
    assert [file.read_text() for file in (project.root / ".git/rolemux/typed").iterdir()] == [staying]
