"""A person can see what each role said and did, and what the checks printed."""

import threading

from rolemux.commands.implement import implement
from rolemux.commands.log import follow
from rolemux.providers.protocol import Refused, Said, ToolCall, ToolResult
from rolemux.workspace import transcript
from tests.support.scripted import approve, done, meanwhile, unit, write
from tests.support.waiting import PATIENCE_SECONDS, wait_until

WORK = (
    Said("I will look first."),
    ToolCall("Bash", "cat a.py"),
    ToolResult("a = 1"),
    ToolCall("Write", "notes.txt"),
    Refused("notes.txt", "It is outside the scope."),
    ToolResult("Denied: It is outside the scope."),
    write("a.py", "a = 2\n"),
)


def test_the_transcript_has_each_roles_words_commands_results_and_refusals(project):
    project.implementer.will(*WORK, done("Made it two.", caveats=["No mypy."]))
    project.reviewer.will(approve())
    project.rolemux("run", "Change a", "--scope", "a.py", "--id", "job")

    lines = project.printed("log", "job", "--transcript")[1].splitlines()

    assert [line[9:] if line[:1].isdigit() else line for line in lines] == [
        "implementer (claude/implementer)",
        "  I will look first.",
        "  $ Bash cat a.py",
        "    a = 1",
        "  $ Write notes.txt",
        "  Refused: notes.txt",
        "           It is outside the scope.",
        "  $ Write a.py",
        "  status: done",
        "  summary: Made it two.",
        "  caveats: No mypy.",
        "",
        "code-reviewer (codex/reviewer)",
        "  verdict: approved",
        "  summary: Fine.",
        "Next: rolemux status job",
    ]
    assert "refused 1 of the roles' commands" in project.rolemux("approval", "show", "job").report
    assert "look first" not in project.git("log", "-p", "refs/rolemux/tasks/job")


def test_a_plans_transcript_and_refusals_are_those_of_its_units_too(project):
    job = project.approved_plan(unit("api", "a.py"), complexity="small")
    project.implementer.will(*WORK, done())
    project.reviewer.will(approve())
    project.rolemux("resume", job)

    turns = [
        each for each in project.rolemux("log", job, "--transcript").transcript if each["kind"] == "turn"
    ]

    assert [(each["task_id"], each["role"]) for each in turns] == [
        *(("job", "planner"), ("job", "plan_reviewer")),
        *(("job--api", "implementer"), ("job--api", "code_reviewer")),
    ]
    assert "refused 1 " in project.rolemux("approval", "show", job).report


def test_nothing_that_is_kept_holds_a_key_or_an_escape(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "very-secret-1")
    keys = ["very-secret-1", "ghp_" + "a1" * 18, "hunter2", "MIIEvQ"]
    pem = f"-----BEGIN RSA PRIVATE KEY-----\n{keys[3]}\n-----END RSA PRIVATE KEY-----"
    output = (
        f"\x1b[31mred\x1b[0m \x1b]0;title\x07very-\x1b[1msecret-1 {keys[1]} pg://me:{keys[2]}@db \x9b\n{pem}"
    )
    project.commit({"output": output})
    project.implementer.will(
        Said(output), ToolCall("Bash", output), ToolResult(output), write("a.py", "2"), done()
    )
    project.reviewer.will(approve())

    project.rolemux("run", "Change a", "--scope", "a.py", "--check", "cat output", "--id", "job")

    folder = project.root / ".git/rolemux/tasks/job"
    for file in (folder / "transcript.jsonl", *folder.glob("outputs/*")):
        assert "red $SHOP_TOKEN" in file.read_text()
        assert not any(each in file.read_text() for each in (*keys, "\x1b", "u001b", "\x9b"))


def test_a_transcript_is_bounded_and_keeps_its_end(project, monkeypatch):
    monkeypatch.setattr(transcript, "FILE_BYTES", 10_000)
    results = (ToolResult(f"start {'x' * 100_000} end {number}") for number in range(50))
    project.implementer.will(*results, write("a.py", "a = 2\n"), done())

    task = project.implemented()

    files = (project.root / ".git/rolemux/tasks" / task).glob("transcript*")
    assert sum(file.stat().st_size for file in files) < 25_000
    last = project.rolemux("log", task, "--transcript").transcript[-3]["text"]
    assert last.startswith("start") and "characters cut" in last and last.endswith("end 49")


def test_following_shows_work_as_it_happens_and_ends_with_it(project):
    heard, has_heard = [], threading.Event()
    waits = meanwhile(lambda: has_heard.wait(PATIENCE_SECONDS))
    project.implementer.will(ToolCall("Bash", "make"), waits, write("a.py", "a = 2\n"), done())
    task = project.started()

    def hear(said):
        heard.extend(each.kind for each in said)
        if "call" in heard:
            has_heard.set()

    project.at_once(
        lambda ws: implement(ws, task),
        lambda ws: (wait_until(lambda: project.implementer.requests), follow(ws, task, hear)),
    )

    assert heard == ["turn", "call", "call", "reply"]
    assert project.printed("log", task, "--follow")[1].count("$ Bash make") == 1


def test_a_failed_check_names_the_command_that_shows_its_output(project):
    project.implementer.will(write("a.py", "a = 2\n"), done(), write("a.py", "a = 3\n"), done())
    task = project.implemented("Change a", "--check", "echo fine", "--check", "echo broken; exit 3")

    assert f"rolemux log {task} --checks" in project.printed("code", "review", task)[1]

    runs = project.rolemux("log", task, "--checks").checks
    assert [(run["exit_code"], run["output"]) for run in runs] == [(0, "fine\n"), (3, "broken\n")]
    assert "with exit code 3: echo broken; exit 3\n  broken\n" in project.printed("log", task, "--checks")[1]
