"""Named tests from real runners, and from the reports of those that CI lacks."""

import json
import sys
import threading

import pytest

from rolemux.engine.testbeds import open_testbed, standing_in_for_a_task
from rolemux.evidence.reports import read_reports
from rolemux.evidence.versions import content_of, split_change
from rolemux.gitstore.trees import versions_in
from rolemux.workspace.workspace import Workspace

PYTHON = """\
import pytest
def test_bad(): assert False
def test_ok(): pass
@pytest.mark.skip
def test_skip(): pass
"""
NODE = """\
const { describe, test } = require("node:test");
describe("g", () => { test("bad", () => { throw Error() }); test("ok", () => {}); test.skip("skip") });
"""


@pytest.mark.parametrize(
    ("command", "files", "prefix"),
    [
        (
            f"PYTHONPATH=src {sys.executable} -m pytest -x -p no:hypothesispytest",
            {"test_a.py": PYTHON, "test_b.py": "import nothing\n", "test_other.py": PYTHON},
            "test_a.py::test_",
        ),
        pytest.param(
            "node --test --test-reporter spec",
            {"a.test.js": NODE, "b.test.js": "throw Error()\n", "other.test.js": NODE},
            "g > ",
            marks=pytest.mark.needs("node"),
        ),
    ],
    ids=["pytest", "node"],
)
def test_only_the_wanted_files_run_and_one_that_cannot_load_hides_no_other(project, command, files, prefix):
    project.commit(files)
    workspace = Workspace(project.root)
    head = workspace.repo.commit_id("HEAD")

    with (
        standing_in_for_a_task(workspace, "test") as owner,
        open_testbed(workspace, owner, head, threading.Event()) as testbed,
    ):
        run = testbed.run_tests(workspace.repo.tree_id(head), f"{command} && echo next", [*files][:2], 600)

    assert run.tests == {f"{prefix}bad": "failed", f"{prefix}ok": "passed", f"{prefix}skip": "skipped"}
    assert len(run.unloadable) == 1 and run.output.endswith("next\n")


def test_the_reports_of_jest_go_and_cargo_and_of_a_runner_that_died(tmp_path):
    case = {"ancestorTitles": ["g"], "title": "later", "status": "pending"}
    jest = [
        {"name": str(tmp_path / "a.test.js"), "status": "passed", "assertionResults": [case]},
        {"name": str(tmp_path / "b.test.js"), "status": "failed", "assertionResults": []},
    ]
    go = [
        {"Action": "fail", "Package": "m/a", "Test": "TestBad"},
        {"Action": "fail", "Package": "m/a"},
        {"Action": "fail", "Package": "m/b"},
    ]
    (tmp_path / "1.jest").write_text(json.dumps({"testResults": jest}))
    (tmp_path / "2.go").write_text("\n".join(["# m/b", *map(json.dumps, go)]))
    (tmp_path / "3.cargo").write_text(
        "     Running unittests src/lib.rs (target/debug/deps/m-1)\n"
        "test t::panics - should panic ... ok\n"
        "   Doc-tests m\n"
        "test src/lib.rs - (line 3) ... ok\n"
        'error: could not compile `m` (test "b") due to 1 previous error\n'
    )
    (tmp_path / "4.vitest").write_text("")
    (tmp_path / "5.pytest").write_text("<no")

    _, tests, unloadable = read_reports(tmp_path, tmp_path)

    assert tests == {
        "a.test.js::g > later": "skipped",
        "m/a::TestBad": "failed",
        "src/lib.rs::t::panics": "passed",
    }
    assert unloadable == ("b.test.js", "m/b", '`m` (test "b")', "vitest", "pytest")


def test_tests_inside_a_rust_file_are_parted_from_its_code(project):
    def source(age):
        tests = f"/// Tests.\n#[cfg(test)]\nmod tests {{ fn {age}_test() {{ \"}}\"; '}}'; /* }} */ }} }}"
        return f"#![deny(warnings)]\n{tests}\n// #[test]\nfn {age}_code() {{}}\n"

    project.commit({"src/lib.rs": source("old")})
    project.commit({"src/lib.rs": source("new")})
    repo = Workspace(project.root).repo
    old, new = (repo.tree_id(repo.commit_id(each)) for each in ("HEAD^", "HEAD"))

    versions = split_change(repo, old, new, ["cargo test"])

    mixed = content_of(repo, versions_in(repo, versions.new_tests_on_old_code, ["src/lib.rs"])["src/lib.rs"])
    assert mixed.decode() == (
        "#![deny(warnings)]\n\n// #[test]\nfn old_code() {}\n\n"
        "/// Tests.\n#[cfg(test)]\nmod tests { fn new_test() { \"}\"; '}'; /* } */ } }\n"
    )
    assert (versions.files, versions.alters_old_tests) == (("src/lib.rs",), True)
