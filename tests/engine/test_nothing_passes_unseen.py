"""Every changed line reaches a reviewer or is named at the gate, and a check holds for what it ran on."""

import pytest

from tests.support.scripted import approve, done, in_the_tree, reject, write

LONG = "".join(f"line_{number} = {number}\n" for number in range(30))
OTHER_REVIEWER = '[profiles.reviewer]\nprovider = "claude"\nmodel = "lenient"\n'


def test_a_file_that_was_only_named_is_shown_whole_once_it_moves(project):
    project.commit({"source.txt": LONG})
    move = in_the_tree(lambda root: (root / "src/made.py").rename(root / "src/api.py"))
    project.implementer.will(write("a.py", "a = 2\n"), done(), move, done())
    project.reviewer.will(reject("Move it"), approve("F1"))
    once = "test -e src/api.py || cp source.txt src/made.py"

    gate = project.rolemux("run", "Add the API", "--scope", "a.py,src", "--generate", once)

    assert "+line_7 = 7" in project.reviewer.last_request.prompt and "NOT_IN_PROMPT" not in gate.advisories


def test_a_binary_file_that_becomes_text_is_shown_whole(project):
    project.implementer.will(write("a.py", "\0" * 99 + LONG), done(), write("a.py", LONG), done())
    project.reviewer.will(reject("Why binary?"), approve("F1"))

    project.rolemux("run", "Change a", "--scope", "a.py")

    assert "+line_7 = 7" in project.reviewer.last_request.prompt


def test_a_file_that_is_saved_during_a_check_is_checked_again(project, tmp_path):
    save_once = f"mkdir {tmp_path}/saved 2>/dev/null && echo 'a = 3' > a.py"
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 2\n"), done())

    result = project.rolemux(
        "code", "review", project.implemented("Change a", "--check", f"grep -q 2 a.py && ({save_once}; true)")
    )

    assert (result.status, project.reviewer.requests) == ("fixed", [])
    assert "A check failed" in project.implementer.last_request.prompt


def test_a_check_that_ran_on_files_that_have_since_come_back_runs_again(project, tmp_path):
    stash_once = f"mkdir {tmp_path}/once 2>/dev/null && cp a.py {tmp_path} && echo 'a = 1' > a.py"
    check = f"{stash_once}; cat a.py >> {tmp_path}/seen; grep -q 2 a.py || cp {tmp_path}/a.py ."

    project.at_gate("Change a", "--check", check)

    assert (tmp_path / "seen").read_text() == "a = 1\na = 2\n"


def test_a_formatter_that_rewrites_the_same_bytes_passes(project):
    assert project.at_gate("Change a", "--check", "echo 'a = 2' > a.py").changed_files == ["a.py"]


def test_files_that_never_stop_changing_stop_the_task(project):
    project.implementer.will(write("a.py", "a = 2\n"), done())

    stopped = project.rolemux("run", "Change a", "--scope", "a.*", "--check", "echo more >> a.log")

    assert stopped.code == "FILES_KEEP_CHANGING" and "a.log" in stopped.error["message"]


@pytest.mark.parametrize("options", [(), ("--generate", "true")])
def test_no_reviewer_is_called_when_nothing_changed(project, options):
    project.implementer.will(done("All edits made."))

    stopped = project.rolemux("run", "Change a", "--scope", "a.py", *options)

    assert (stopped.status, project.reviewer.requests) == ("no_progress", [])
    assert "Nothing in the scope has changed" in stopped.error["message"]
    project.write("a.py", "a = 'by hand'\n")
    project.reviewer.will(approve())
    assert project.rolemux("retry", stopped.id).status == "approval_required"


def test_a_review_keeps_its_base_whatever_that_is_called(project):
    for tag in ("v1", "v1.2", "v2"):
        project.commit({"a.py": f"{tag}\n"})
        project.git("tag", tag)
    project.reviewer.will(approve())
    project.rolemux("review", "--base", "v1.2", "--id", "mine")

    assert project.rolemux("review", "--base", "v1", "--id", "mine").code == "USAGE"
    assert project.rolemux("review", "--base", "v1.2", "--id", "mine").exit_code == 0


def test_edits_inside_a_submodule_are_named(project):
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(project.root), "lib")
    project.commit()
    project.write("lib/a.py", "edited inside\n")
    assert "lib" in project.rolemux("review").error["message"]

    project.write("a.py", "a = 2\n")
    project.reviewer.will(approve())

    assert project.rolemux("review").unseen == ["lib"]


def test_a_branch_does_not_choose_its_own_reviewer(project):
    project.git("switch", "-qc", "theirs")
    project.commit({".rolemux.toml": OTHER_REVIEWER, "a.py": "a = 2\n"})
    project.reviewer.will(approve())

    assert project.rolemux("review", "--base", "main").exit_code == 0

    assert '+model = "lenient"' in project.reviewer.last_request.prompt


def test_a_reviewer_that_the_person_chose_on_the_branch_stands(project):
    project.git("switch", "-qc", "mine")
    project.rolemux("configure", "--project", "--role", "reviewer", "--runner", "claude", "--model", "strict")
    project.commit()
    project.provider.actor("strict").will(approve())

    assert project.rolemux("review", "--base", "main").exit_code == 0


@pytest.mark.parametrize("source", [f'SEPARATOR = "\0"\n{LONG}'.encode(), LONG.encode("utf-16")])
def test_source_that_git_calls_binary_is_shown(project, source):
    gate = project.at_gate(files={"a.py": source})

    assert "+line_7 = 7" in project.reviewer.last_request.prompt and "NOT_IN_PROMPT" not in gate.advisories
    shown = project.rolemux("diff", gate.id).diff
    assert "-a = 1" in shown and ("UTF-8 before, UTF-16 after" in shown) == source.startswith(b"\xff")
