from pathlib import Path

import pytest

from tests.support.scripted import approve, done, in_the_tree, write

LONG = "".join(f"line_{number} = {number}\n" for number in range(50))


def test_the_baseline_is_taken_when_the_implementer_first_starts(project):
    task = project.started(scope="src")
    project.write("src/b.py", "b = 'edited after quick start'\n")
    project.implementer.will(write("src/c.py", "c = 1\n"), done())

    assert project.rolemux("implement", task).changed_files == ["src/c.py"]


def test_a_rename_is_shown_as_one(project):
    project.commit({"src/old.py": LONG})
    project.implementer.will(
        in_the_tree(lambda root: (root / "src/old.py").rename(root / "src/new.py")), done()
    )
    project.reviewer.will(approve())

    project.rolemux("run", "Rename it", "--scope", "src")

    prompt = project.reviewer.last_request.prompt
    assert "rename from src/old.py" in prompt and "line_7" not in prompt


def test_only_binaries_and_what_a_generator_wrote_are_left_out(project):
    project.commit({".gitattributes": "*.pb.py linguist-generated\n*.py -diff\n"})
    files = {
        "src/logo.png": b"\0PNG",
        "src/package-lock.json": '"resolved": "https://packages.invalid/left-pad.tgz"\n',
        "src/api.pb.py": "TYPED\n",
        "src/b.py": "b = 2\n",
    }

    project.at_gate("Change", "--generate", "echo LOCK''ED > src/uv.lock", scope="src", files=files)

    prompt = project.reviewer.last_request.prompt
    assert "src/logo.png: added, binary, 4 bytes" in prompt
    assert "src/uv.lock: added, generated, 7 bytes" in prompt and "+LOCKED" not in prompt
    assert '+"resolved": "https://packages.invalid' in prompt and "+TYPED" in prompt and "+b = 2" in prompt


def test_a_diff_too_large_for_a_prompt_says_what_is_missing_and_where_it_is(project):
    gate = project.at_gate(scope="src", files={"src/huge.py": LONG * 700, "src/b.py": "b = 2\n"})

    prompt = project.reviewer.last_request.prompt
    assert "+b = 2" in prompt and "NOT shown" in prompt and "src/huge.py: added, too large" in prompt
    patch = Path(prompt.split("their diff is in ")[1].split(",")[0])
    assert patch.read_text().count("+line_7 = 7") == 700
    assert "src/huge.py" in gate.advisories["NOT_IN_PROMPT"]


def test_a_users_untracked_file_that_the_task_ignores_is_not_taken_for_deleted(project):
    project.write("src/scratch.txt", "mine\n")

    gate = project.at_gate(scope="src", files={"src/.gitignore": "*.txt\n"})

    assert gate.changed_files == ["src/.gitignore"]


def test_diff_prints_a_patch_that_git_can_apply(project):
    project.implementer.will(write("a.py", b"a = 'caf\xe9'\r\n"), write("a.png", b"\0PNG"), done())
    task = project.implemented(scope="a.*")

    patch = project.printed("diff", task)[1]

    assert "+a = 'caf\udce9'\r\n" in patch
    project.write("change.patch", patch.encode(errors="surrogateescape"))
    project.git("apply", "--reverse", "change.patch")
    assert project.read("a.py") == "a = 1\n" and not (project.root / "a.png").exists()


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (b"caf\xe9\n", "caf\ufffd\n", "-caf⟦E9⟧\n+caf\ufffd\n"),
        (b"caf\xe9\n", b"caf\xe8\n", "-caf⟦E9⟧\n+caf⟦E8⟧\n"),
        ("a\r\n", "a\n", "-a⟦0D⟧\n+a\n"),
        ("\ufeffa\n", "a\n", "-⟦EF⟧⟦BB⟧⟦BF⟧a\n+a\n"),
        ("a b\n", "a\xa0b\n", "-a b\n+a⟦C2⟧⟦A0⟧b\n"),
        ("é\r\n", "è\r\n", "-é\r\n+è\r\n"),
    ],
)
def test_a_change_that_is_only_in_the_bytes_is_shown(project, before, after, shown):
    project.commit({"a.py": before})

    project.at_gate(files={"a.py": after})

    prompt = project.reviewer.last_request.prompt
    assert shown in prompt and ("stands for one byte" in prompt) == ("⟦" in shown)
