"""The time that RoleMux adds to a model call."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.figures import Row, few, in_turns
from benchmarks.stage import APPROVED, DONE, THIS_RELEASE, Run, Stage
from rolemux.workspace.workspace import Workspace
from tests.support.model_server import After, Reply, Say, Shell, Write

_TEXT = "print('hello')\n"
_MODEL_SECONDS = 2
_RUN = ("run", "Write hello.py", "--scope", "hello.py", "--check=test -s hello.py")
_TAKT_WORKFLOW = """
name: pair
initial_step: implement
max_steps: 4
steps:
  - name: implement
    persona: coder
    model: writer
    edit: true
    required_permission_mode: edit
    rules:
      - {condition: Implementation complete, next: review}
  - name: review
    persona: reviewer
    model: judge
    edit: false
    rules:
      - {condition: Approved, next: COMPLETE}
      - {condition: Needs fix, next: implement}
"""


def seconds(runs: list[Run]) -> list[float]:
    return [run.seconds for run in runs]


def _wrote(file: Path, run: Run) -> Run:
    file.unlink()  # Raises if the contender did not do the job.
    return run


def _one_write(stage: Stage) -> Run:
    root = stage.repository()
    task = stage.start(root, "hello.py")
    stage.server.script("writer", Write(Path("hello.py"), _TEXT), DONE)
    return _wrote(root / "hello.py", stage.rolemux(root, "implement", task))


def whole_run(stage: Stage, runs: int) -> Iterator[Row]:
    stage.write(".takt/config.yaml", "language: en\nprovider: claude\n")
    stage.write(".takt/workflows/pair.yaml", _TAKT_WORKFLOW)
    there = stage.repository()

    def ours() -> Run:
        here = stage.repository()
        stage.server.script("writer", Write(Path("hello.py"), _TEXT), DONE)
        stage.server.script("judge", APPROVED)
        run = stage.rolemux(here, *_RUN)
        assert run.json["result"]["approval_id"]
        return _wrote(here / "hello.py", run)

    def takt() -> Run:
        stage.server.script("writer", Write(there / "hello.py", _TEXT), Say("Done."))
        stage.server.script("judge", Say("Approved."), Reply({"step": 1, "reason": "Approved."}))
        command = ("takt", "--pipeline", "--skip-git", "-w", "pair", "--task", "Write hello.py")
        return _wrote(there / "hello.py", stage.run(there, *command))

    mine, theirs = in_turns(runs + 2, ours, takt)
    sent, sent_by_takt = ([sum(run.request_bytes) / 1000 for run in each] for each in (mine, theirs))
    measure = "`run`, one file written, checked and reviewed: time"
    yield Row(measure, "s", seconds(mine), 0.4, "TAKT", seconds(theirs))
    requests = f"TAKT, {len(theirs[0].request_bytes)} requests"
    yield Row(
        f"The same: bytes in {len(mine[0].request_bytes)} requests", "kB", sent, 0.33, requests, sent_by_takt
    )


def implement(stage: Stage, runs: int) -> Iterator[Row]:
    root = stage.repository()

    def plain() -> Run:
        stage.server.script("writer", Write(root / "hello.py", _TEXT), Say("Done."))
        command = ("claude", "-p", "--model", "writer", "--permission-mode", "acceptEdits")
        return _wrote(root / "hello.py", stage.run(root, *command, stdin="Write hello.py"))

    mine, theirs = in_turns(runs * 2 + 1, lambda: _one_write(stage), plain)
    yield Row("`implement` with one write", "s", seconds(mine), 1.8, "`claude -p`", seconds(theirs))


def twenty_commands(stage: Stage, runs: int) -> Iterator[Row]:
    """Each command gets a fresh sandbox, which closes newly made sockets and other tasks' files."""
    root = stage.repository()
    lines = [*("ls part0", "git status --short", "grep -rn value part0", "cat part0/*/*.py | wc -l") * 5][:19]
    commands = [*map(Shell, lines), Shell("echo 'print(1)' > hello.py")]

    def ours() -> Run:
        here = stage.repository()
        task = stage.start(here, "hello.py")
        stage.server.script("writer", *commands, DONE)
        return _wrote(here / "hello.py", stage.rolemux(here, "implement", task))

    def plain() -> Run:
        stage.server.script("writer", *commands, Say("Done."))
        command = (
            "claude",
            "-p",
            "--model",
            "writer",
            "--permission-mode",
            "acceptEdits",
            "--allowedTools",
            "Bash",
        )
        return _wrote(root / "hello.py", stage.run(root, *command, stdin="Write hello.py"))

    mine, theirs = in_turns(runs + 2, ours, plain)
    measure = "`implement` with 20 short commands in the sandbox"
    yield Row(measure, "s", seconds(mine), 1.6, "`claude -p`, with none", seconds(theirs))


def confined_check(stage: Stage, runs: int) -> Iterator[Row]:
    """The check is the first confined command of its process, which costs more than a later one."""

    def reviewed(settings: str) -> Run:
        stage.configure(settings)
        stage.server.script("writer", Write(Path("hello.py"), _TEXT), DONE)
        stage.server.script("judge", APPROVED)
        root = stage.repository()
        run = stage.rolemux(root, *_RUN)
        task = Workspace(root).tasks.load(run.json["task"]["id"])
        (check,) = task.checks.runs
        assert check.passed and check.confined == (not settings)
        return run._replace(seconds=check.seconds)

    inside, outside = in_turns(
        runs, lambda: reviewed(""), lambda: reviewed("[sandbox]\nchecks = false"), warm_up=False
    )
    added = median(seconds(inside)) - median(seconds(outside))
    yield Row("What the sandbox adds to a check", "s", [added], 0.1)


def _slowly(step: Write | Shell | Reply) -> After:
    return After(lambda: time.sleep(_MODEL_SECONDS), step)


def parallel_units(stage: Stage, runs: int) -> Iterator[Row]:
    """The critical path is a write, a reply and two reviews."""
    stage.configure("max_parallel = 8")
    resume = ["resume"] if stage.release == THIS_RELEASE else ["run", "--resume"]
    names = [f"unit{number}" for number in range(8)]
    units = [{"id": name, "objective": f"Write {name}.py", "scope": [f"{name}.py"]} for name in names]

    def ours() -> Run:
        root = stage.repository()
        stage.server.script("planner", Reply({"status": "ready", "complexity": "large", "units": units}))
        stage.server.script("judge", APPROVED, *[_slowly(APPROVED)] * 9)
        for name in names:
            stage.server.script(
                "writer", _slowly(Write(Path(f"{name}.py"), _TEXT)), _slowly(DONE), when=f"Unit: {name}"
            )
        gate = stage.rolemux(root, "run", "Write eight files", "--id", "eight").json["result"]["approval_id"]
        stage.rolemux(
            root, "approval", "respond", "eight", "--gate", gate, "--decision=approve", "--human-confirmed"
        )
        run = stage.rolemux(root, *resume, "eight")
        assert len(run.json["result"]["changed_files"]) == len(names)
        return run

    (mine,) = in_turns(few(runs), ours, warm_up=False)
    measure = "Eight independent units, model calls of 2 s, through integration"
    yield Row(measure, "s", seconds(mine), None, "four calls in a row", [4 * _MODEL_SECONDS])


def race(stage: Stage, runs: int) -> Iterator[Row]:
    """The critical path is a write, a reply, the judge and a review."""
    models = ["first", "second", "third"]
    flags = [f"--implementer=claude/{model}" for model in models]

    def ours() -> Run:
        for model in models:
            stage.server.script(model, _slowly(Shell(f"echo {model} > hello.py")), _slowly(DONE))
        stage.server.script("judge", _slowly(Reply({"winner": "b", "summary": "Plain."})), _slowly(APPROVED))
        run = stage.rolemux(
            stage.repository(), "run", "Write hello.py", "--quick", "--check=test -s hello.py", *flags
        )
        assert run.json["result"]["changed_files"] == ["hello.py"] and len(run.request_bytes) == 8
        return run

    (mine,) = in_turns(few(runs), ours, warm_up=False)
    measure = "A race of three, model calls of 2 s, to its gate"
    yield Row(measure, "s", seconds(mine), None, "four calls in a row", [4 * _MODEL_SECONDS])


def ask(stage: Stage, runs: int) -> Iterator[Row]:
    url = f"{stage.server.url}/v1"
    stage.configure(f'[providers.local]\nkind = "openai"\nbase_url = "{url}"', executor=("local", "talker"))
    stage.env["LLM_USER_PATH"] = str(stage.home / "llm")
    stage.write(
        "llm/extra-openai-models.yaml", f"- model_id: talker\n  model_name: talker\n  api_base: {url}\n"
    )

    def answer(*command: str) -> Run:
        stage.server.script("talker", Say("Paris."))
        run = stage.run(stage.home, *command, "The capital of France?")
        assert run.stdout.strip() == "Paris."
        return run

    mine, theirs = in_turns(
        runs, lambda: answer("rolemux", "ask", "-m", "manual"), lambda: answer("llm", "-m", "talker")
    )
    yield Row("`ask -m manual`", "s", seconds(mine), None, "`llm`", seconds(theirs))
