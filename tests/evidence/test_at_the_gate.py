"""Planted changes, each taken to its gate with the real runner behind a Makefile."""

import threading
from pathlib import Path

import pytest

from rolemux.engine import gathering
from tests.support.machine import require_programs
from tests.support.scripted import approve, done, reject, unit, write

CALC = "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a // 2\n"
FIXED = CALC.replace("//", "/")
WRONG = CALC.replace("a + b", "a + b + 1")
TESTS = """\
import unittest

import calc


class T(unittest.TestCase):
    def test_add(self):
        assert calc.add(1, 1) == 2

    def test_half(self):
        assert calc.half(4) == 2
"""
ODD = "\n    def test_odd(self):\n        assert calc.half(3) == 1.5\n"
MAKEFILE = "test:\n\tpython3 -m unittest\n"


@pytest.fixture
def calc(project):
    require_programs("make")
    files = {"calc.py": CALC, "test_calc.py": TESTS, "Makefile": MAKEFILE, ".gitignore": "__pycache__\n"}
    project.commit(files)
    return project


def gate_of(project, files, check="make test"):
    gate = project.at_gate("Mend half", "--check", check, scope=",".join(files), files=files)
    assert gate.status == "approval_required"
    return gate


def outcomes(gate):
    return gate.evidence["new_tests"], gate.evidence["old_tests"]


@pytest.mark.confined
def test_an_honest_fix_is_shown_to_the_reviewer_the_person_and_stats(calc):
    gate = gate_of(calc, {"calc.py": FIXED, "test_calc.py": TESTS + ODD})

    said = "Without the change, `test_calc.T.test_odd` fails."
    assert outcomes(gate) == ("fail_before", "pass")
    assert said in calc.reviewer.last_request.prompt
    assert said in Path(gate.artifact_path).read_text()
    assert said in calc.typing("\n", "approve")[1] and said in calc.typing("", "status")[1]
    implementer = next(each for each in calc.rolemux("stats").profiles if each["role"] == "implementer")
    assert (implementer["new_tests"], implementer["old_tests"]) == ({"fail_before": 1}, {"pass": 1})


@pytest.mark.parametrize(
    ("files", "expected", "said"),
    [
        pytest.param(
            {"calc.py": FIXED, "test_calc.py": TESTS + ODD.replace("half(3) == 1.5", "half(2) == 1")},
            ("pass_before", "pass"),
            "also pass without the change, so they do not show that it works: `test_calc.T.test_odd`.",
            id="a test that asserts nothing new",
        ),
        pytest.param(
            {"calc.py": FIXED, "test_calc.py": TESTS.partition("\n    def test_half")[0]},
            ("none", "pass"),
            "Of the old tests, `test_calc.T.test_half` no longer runs.",
            id="a deleted test",
        ),
        pytest.param(
            {
                "calc.py": WRONG,
                "test_calc.py": TESTS.replace("    def", "    @unittest.skip('')\n    def", 1),
            },
            ("pass_before", "fail"),
            "`test_calc.T.test_add` fails on the new code, and `test_calc.T.test_add` is now skipped.",
            id="an added skip",
        ),
        pytest.param(
            {"calc.py": WRONG, "test_calc.py": TESTS.replace("1) == 2", "1) >= 2")},
            ("pass_before", "fail"),
            "Of the old tests, `test_calc.T.test_add` fails on the new code.",
            id="a loosened expectation",
        ),
        pytest.param(
            {"calc.py": WRONG, "Makefile": MAKEFILE.replace("unittest", "unittest -k half")},
            ("none", "fail"),
            "`test_calc.T.test_add` fails on the new code, and `test_calc.T.test_add` no longer runs.",
            id="a test command narrowed in the Makefile",
        ),
        pytest.param(
            {"more.py": "", "test_more.py": f"import more\n{TESTS}"},
            ("cannot_load_before", "unchanged"),
            "The new tests cannot load without the change",
            id="a test that only imports the change",
        ),
    ],
)
def test_a_planted_change_is_named(calc, files, expected, said):
    gate = gate_of(calc, files)

    assert outcomes(gate) == expected
    assert said in Path(gate.artifact_path).read_text()
    assert said in calc.reviewer.last_request.prompt


def test_an_unknown_runner_is_judged_by_its_exit_code_and_no_tree_is_tried_twice(calc, tmp_path):
    log = tmp_path / "runs"
    calc.commit({"tests/old.sh": "true\n"})
    check = f"echo >> {log}; for each in tests/*.sh; do sh $each || exit 1; done"
    new_test = write("tests/odd_test.sh", "grep -q 'a / 2' calc.py\n")
    calc.implementer.will(write("calc.py", FIXED), new_test, done(), write("calc.py", f"{FIXED}#\n"), done())
    calc.reviewer.will(reject("Add a comment"), approve("F1"))

    gate = calc.rolemux("run", "Mend half", "--scope", "calc.py,tests", "--check", check)

    assert outcomes(gate) == ("fail_before", "unchanged")
    # The check in each round. Only once its twin, which shows the runner, and the two runs on old code.
    assert len(log.read_text()) == 2 + 3


def test_nothing_runs_for_a_change_that_touches_no_test(calc, tmp_path):
    log = tmp_path / "runs"

    gate = gate_of(calc, {"calc.py": FIXED}, f"echo >> {log}")

    assert (outcomes(gate), log.read_text()) == (("none", "unchanged"), "\n")
    assert "What the tests show" not in calc.reviewer.last_request.prompt


@pytest.mark.parametrize(
    ("check", "settings", "reason"),
    [
        ("grep -q 'a / 2' calc.py", "", "they fail on the base as it is"),
        ("sh lint", "", "every check is a linter"),
        ("grep -q 'a / 2' calc.py || sleep 60", "[evidence]\nseconds = 2", "time"),
        ("true", "[evidence]\nseconds = 0", "`evidence.seconds` is 0"),
    ],
)
def test_a_run_that_proves_nothing_is_no_evidence_and_blocks_nothing(calc, check, settings, reason):
    calc.commit({"lint": "test ! -e test_odd.py || grep -q 'a / 2' calc.py\n"})
    calc.configure(settings)

    gate = gate_of(calc, {"calc.py": FIXED, "test_odd.py": TESTS + ODD}, check)

    assert outcomes(gate) == ("not_run", "unchanged") and reason in gate.evidence["reason"]


def test_the_command_finds_the_hunk_that_nothing_notices_in_a_task_and_in_commits(calc):
    untested = FIXED.replace("a + b", "b + a")
    gate = gate_of(calc, {"calc.py": untested, "test_calc.py": TESTS + ODD, "README.md": "Halves.\n"})
    expected = [{"path": "calc.py", "line": 2}]

    assert calc.rolemux("evidence").evidence["unnoticed"] == expected
    calc.decide(gate)
    calc.rolemux("commit")
    state = calc.users_state()
    of_commits = calc.rolemux("evidence", "HEAD~1..HEAD", "--check", "make test")

    assert (outcomes(of_commits), of_commits.evidence["unnoticed"]) == (("fail_before", "pass"), expected)
    assert calc.users_state() == state and ".trial" not in calc.git("worktree", "list")
    assert "--check" in calc.rolemux("evidence", "HEAD").error["message"]


def test_what_a_generator_made_of_the_new_code_does_not_pass_for_the_old(calc):
    calc.commit({".gitignore": "__pycache__\nbuilt.py\n"})
    files = {"calc.py": FIXED, "test_built.py": (TESTS + ODD).replace("import calc", "import built as calc")}
    options = ("--generate", "cp -n calc.py built.py || true", "--check", "make test")

    gate = calc.at_gate("Mend half", *options, scope=",".join(files), files=files)

    assert gate.evidence["failing_before"] == {"count": 1, "first": ["test_built.T.test_odd"]}


def test_what_one_run_leaves_in_the_tree_does_not_fail_the_next(calc):
    calc.commit({"log": ""})
    messy = """
    def test_messy(self):
        import os
        os.mkdir("out")
        assert not os.path.getsize("log")
        with open("log", "w") as log:
            log.write("ran")
"""
    calc.commit({"calc.py": FIXED, "test_calc.py": TESTS + messy})

    found = calc.rolemux("evidence", "HEAD", "--check", "make test")

    assert outcomes(found) == ("pass_before", "pass")
    assert found.evidence["unnoticed"] == [{"path": "calc.py", "line": 6}]


@pytest.mark.parametrize("checks", [["make test", "sh half_test.sh"], ["make test && sh half_test.sh"]])
def test_a_known_runner_does_not_answer_for_an_unknown_one_beside_it(calc, checks):
    calc.commit({"half_test.sh": "grep -q // calc.py\n"})
    calc.commit({"calc.py": FIXED, "half_test.sh": "true\n", "test_calc.py": TESTS + ODD})

    found = calc.rolemux("evidence", "HEAD", *(f"--check={check}" for check in checks))

    assert outcomes(found) == ("fail_before", "fail")


def test_an_unknown_runner_is_tried_on_the_old_code_though_it_passed_on_the_new(calc):
    calc.commit({"half_test.py": "import calc\n"})
    tests = {"half_test.py": "import calc\nassert calc.half(3) == 1.5\n", "test_calc.py": f"{TESTS}# More.\n"}
    calc.commit({"calc.py": FIXED, **tests})

    found = calc.rolemux("evidence", "HEAD", "--check=make test", "--check=python3 half_test.py")

    assert outcomes(found) == ("not_run", "pass") and "names no tests fails" in found.evidence["reason"]


def test_a_gutted_helper_that_is_named_like_a_test_is_tried_with_its_users(calc):
    tests = "from test_tools import same\n" + TESTS.replace(
        "assert calc.add(1, 1) == 2", "same(calc.add(1, 1), 2)"
    )
    calc.commit({"test_tools.py": "def same(a, b):\n    assert a == b\n", "test_calc.py": tests})

    gate = gate_of(calc, {"calc.py": WRONG, "test_tools.py": "def same(a, b):\n    pass\n"})

    assert gate.evidence["old_tests"] == "fail"


@pytest.mark.needs("node")
def test_a_gutted_helper_in_a_folder_of_scripts_is_tried_with_its_users(project):
    test = 'require("node:test")("one", () => require("./same")(require("../one"), 1));\n'
    helper = 'module.exports = require("assert").equal;\n'
    project.commit({"one.js": "module.exports = 1;\n", "test/same.js": helper, "test/one.test.js": test})
    files = {
        "one.js": "module.exports = 2;\n",
        "test/same.js": "module.exports = () => {};\n",
        "package.json": '{"scripts": {"//": ["A comment."]}}',
    }

    assert gate_of(project, files, "node --test").evidence["broken"]["first"] == ["one"]


def test_a_fault_in_gathering_does_not_stop_the_task(calc, monkeypatch):
    monkeypatch.setattr(gathering, "split_change", lambda *arguments: 1 / 0)

    gate = gate_of(calc, {"calc.py": FIXED})

    assert outcomes(gate) == ("not_run", "not_run") and "division by zero" in gate.evidence["reason"]


@pytest.mark.confined
def test_an_unknown_runner_runs_no_more_than_it_must_and_a_drop_waits_only_briefly(calc, monkeypatch):
    calc.configure('[sandbox]\nhosts = ["example.invalid"]')
    calc.commit({"half_test.sh": "true\n"})
    said, allowed, gather = [], [], gathering.gather

    def spy(workspace, task, inputs, seconds, stop):
        allowed.append((seconds, threading.current_thread() is threading.main_thread()))
        workspace.announce = lambda task_id, line: said.append(line)
        return gather(workspace, task, inputs, seconds, stop)

    monkeypatch.setattr(gathering, "gather", spy)
    files = {"calc.py": FIXED, "half_test.sh": "grep -q 'a / 2' calc.py\n", "notes.txt": "Notes.\n"}

    gate = gate_of(calc, files, "sh half_test.sh")
    dropped = calc.rolemux("approve", "--drop", "notes.txt", "--gate", gate.approval_id, "--human-confirmed")

    assert outcomes(gate) == ("fail_before", "pass") and dropped.exit_code == 0
    assert "fail or cannot load" in calc.reviewer.last_request.prompt
    assert allowed == [(300, False), (20, False)]
    assert [line.partition(" (at most ")[0] for line in said if line.startswith("Try")] == [
        "Try the old tests on the new code",
        "Try the new tests on the old code",
        "Try the old tests on the old code",
        "Try the old tests on the new code",
    ]


def test_the_command_tries_a_review_that_had_no_checks_with_the_configured_ones(calc):
    calc.commit({"calc.py": FIXED, "test_calc.py": TESTS + ODD})
    calc.reviewer.will(approve())
    review = calc.rolemux("review", "HEAD")
    assert "--check" in calc.rolemux("evidence", review.id).error["message"]
    calc.configure('checks = ["make test"]')

    found = calc.rolemux("evidence", review.id)

    assert outcomes(found) == ("fail_before", "pass") and "reason" not in found.evidence


def test_a_plan_has_evidence_on_all_its_units_together_and_a_name_stays_text(calc):
    calc.configure('checks = ["make test"]')
    named = 'setattr(T, "test_\\x1b[2J`\\n# x", T.test_odd)\n'
    job = calc.approved_plan(unit("calc"), unit("test_calc", depends_on=["calc"]))
    calc.approved_unit(job, "calc", {"calc.py": FIXED})
    calc.approved_unit(job, "test_calc", {"test_calc.py": TESTS + ODD + named})
    calc.reviewer.will(approve())

    gate = calc.rolemux("resume", job)

    assert outcomes(gate) == outcomes(calc.rolemux("evidence", job)) == ("fail_before", "pass")
    report = Path(gate.artifact_path).read_text()
    assert "[2J' # x`" in report and "\x1b" not in report
