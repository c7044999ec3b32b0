from rolemux.evidence.judging import judge
from rolemux.evidence.results import Run
from rolemux.evidence.versions import Versions

VERSIONS = Versions("old", "new", "new tests", "old tests", ("t.py",), ("t.py",), (), True, {})


def judged(**trees):
    runs = {name.replace("_", " "): Run(0, runners=("pytest",), tests=tests) for name, tests in trees.items()}
    return judge(VERSIONS, lambda tree, limit: runs[tree])


def passing(*tests):
    return dict.fromkeys(tests, "passed")


def test_a_test_that_moves_or_has_the_time_in_its_name_is_neither_lost_nor_unloadable():
    evidence = judged(
        old_tests=passing("t.py::at[09:01]", "t.py::moved", "t.py::case[a]", "t.py::case[b]"),
        new=passing("t.py::at[09:02]", "u.py::moved", "t.py::case[a]"),
        new_tests=passing("t.py::at[09:03]", "u.py::moved", "t.py::case[a]"),
    )

    assert (evidence.new_tests, evidence.removed.first) == ("pass_before", ("t.py::case[b]",))


def test_a_test_that_failed_on_the_base_already_does_not_vouch_for_a_new_one():
    evidence = judged(
        old={"red": "failed"},
        old_tests=passing("red"),
        new=passing("red", "added"),
        new_tests={"red": "failed", "added": "passed"},
    )

    assert (evidence.new_tests, evidence.passing_before.first) == ("pass_before", ("added",))


def test_tests_that_fail_with_the_change_too_show_nothing():
    lacking = {"one": "failed", "other": "passed"}

    evidence = judged(old=passing("one", "other"), old_tests=lacking, new=lacking, new_tests=lacking)

    assert (evidence.new_tests, evidence.old_tests) == ("not_run", "not_run")


def test_old_code_that_does_not_compile_anyway_shows_nothing():
    fine = Run(0, runners=("cargo",), tests=passing("one"))
    broken = Run(0, runners=("cargo",), unloadable=("lib",))
    runs = {"new": fine, "old tests": fine, "new tests": broken, "old": broken}

    assert judge(VERSIONS, lambda tree, limit: runs[tree]).new_tests == "not_run"
