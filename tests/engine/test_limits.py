"""A limit strikes when it is crossed, with a way on, and results stay small."""

import io
import shutil
from pathlib import Path

import pytest

from tests.support.scripted import approve, done, in_the_tree, write


def approved_and_committed(project, gate):
    assert project.decide(gate).phase == "completed"
    return project.rolemux("commit", gate.id)


@pytest.mark.parametrize(
    ("limit", "strays"),
    [("FILE_BYTES", {"big": "x" * 11}), ("CHANGED_FILES", dict.fromkeys("abcdefghijk", ""))],
)
def test_too_large_a_change_stops_at_once_and_goes_on_without_the_excess(project, monkeypatch, limit, strays):
    monkeypatch.setattr(f"rolemux.tasks.limits.{limit}", 10)
    excess = [write(f"src/out/{name}", text) for name, text in strays.items()]
    project.implementer.will(write("src/b.py", "b = 2\n"), *excess, done())
    project.reviewer.will(approve())

    stopped = project.rolemux("run", "Change b", "--scope", "src")

    assert stopped.code == "CHANGE_TOO_LARGE" and "src/out" in stopped.error["message"]
    assert "ignore" in stopped.hint and "amend" not in stopped.hint
    assert project.rolemux("retry", stopped.id).code == "CHANGE_TOO_LARGE" and not project.reviewer.requests
    tree = project.implementer.last_request.turn.root
    assert tree.name in stopped.error["message"] and not (project.root / "src/out").exists()
    shutil.rmtree(tree / "src/out")
    assert approved_and_committed(project, project.rolemux("retry", stopped.id)).changed_files == ["src/b.py"]


def test_sizes_in_the_history_do_not_stop_the_commit_of_work_done_here(project, monkeypatch):
    gate = project.at_gate()
    for limit in ("FILE_BYTES", "RECORD_BYTES", "TASK_BYTES"):
        monkeypatch.setattr(f"rolemux.gitstore.inspection.{limit}", 1)

    assert approved_and_committed(project, gate).exit_code == 0


def test_a_crowded_folder_outside_the_scope_is_named_once_and_hides_no_other_file(project):
    strays = [f"src/out/{number}" for number in range(300)] + ["src/key.py"]

    def write_strays(root):
        (root / "src/out").mkdir(parents=True)
        for path in strays:
            (root / path).touch()

    project.implementer.will(write("a.py", "a = 2\n"), in_the_tree(write_strays), done())

    assert project.rolemux("implement", project.started()).out_of_scope == ["src/key.py", "src/out/**"]


def test_a_long_list_in_a_result_is_cut_and_says_so(project, monkeypatch):
    monkeypatch.setattr("rolemux.tasks.limits.NAMES_IN_A_RESULT", 2)

    gate = project.at_gate(scope="src", files={f"src/{name}": "" for name in "xyz"})

    assert (gate.changed_files, gate.changed_files_total) == (["src/x", "src/y"], 3)
    assert "LIST_CUT" in gate.advisories


def test_a_large_file_is_named_at_the_gate_and_only_a_piped_diff_reads_it(project, monkeypatch):
    monkeypatch.setattr("rolemux.tasks.limits.DIFFED_FILE_BYTES", 100)

    gate = project.at_gate(scope="src", files={"src/data.csv": "row\n" * 50, "src/b.py": "b = 2\n"})

    assert (
        "src/data.csv" in gate.advisories["NOT_IN_PROMPT"]
        and "+b = 2" in project.reviewer.last_request.prompt
    )
    assert "too large to show" in project.rolemux("diff", gate.id).diff
    assert "+row" in project.printed("diff", gate.id)[1]
    assert approved_and_committed(project, gate).exit_code == 0
    assert project.rolemux("verify", "HEAD").exit_code == 0


def test_a_task_file_without_an_end_is_refused(project):
    assert (
        project.rolemux("quick", "start", "--task-file", "/dev/zero", "--scope", "a.py").code == "TOO_LARGE"
    )


def test_so_is_standard_input_without_an_end(project, monkeypatch):
    with Path("/dev/zero").open("rb") as zeros:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(zeros))

        assert project.rolemux("quick", "start", "--task-file", "-", "--scope", "a.py").code == "TOO_LARGE"
