"""The bytes that RoleMux sends and prints, and the memory that it needs."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Row
from benchmarks.stage import APPROVED, DONE, Stage
from tests.support.model_server import Reply, Say, Shell, Write

_PLAIN_CLIS = {
    "Claude Code": ("claude", "judge", ("claude", "-p", "--model", "judge")),
    "Codex": ("codex", "gpt-6.2-sol", ("codex", "exec", "--model", "gpt-6.2-sol", "-")),
}


def _module(lines: int, wrong: range = range(0)) -> str:
    return "".join(f"total_{n} = price({n}) * {'-' * (n in wrong)}quantity({n})\n" for n in range(lines))


def _implemented(stage: Stage, root: Path, text: str) -> str:
    task = stage.start(root, "totals.py")
    stage.server.script("writer", Write(Path("totals.py"), text), DONE)
    stage.rolemux(root, "implement", task)
    return task


def first_review(stage: Stage, runs: int) -> Iterator[Row]:
    """The saving is fixed, the CLI's own system prompt and tools, so the ratio rises with the diff."""
    for title, (provider, model, plain_command) in _PLAIN_CLIS.items():
        stage.configure(reviewer=(provider, model))
        root = stage.repository()
        task = _implemented(stage, root, _module(30))
        stage.server.script(model, APPROVED, Say("Fine."))
        ours = stage.rolemux(root, "code", "review", task)
        diff = stage.rolemux(root, "diff", task).json["result"]["diff"]
        plain = stage.run(root, *plain_command, stdin=f"Review this diff:\n{diff}")
        sizes = [[run.request_bytes[0] / 1000] for run in (ours, plain)]
        yield Row(
            f"First review request for 30 lines, {title}", "kB", sizes[0], None, "the plain CLI", sizes[1]
        )


def second_review(stage: Stage, runs: int) -> Iterator[Row]:
    root = stage.repository()
    task = _implemented(stage, root, _module(1000, wrong=range(500, 503)))
    finding = {"severity": "major", "path": "totals.py", "line": 501, "message": "Three totals are negated."}
    stage.server.script("judge", Reply({"verdict": "changes_requested", "findings": [finding]}))
    stage.server.script("judge", Reply({"verdict": "approved", "resolved": ["F1"]}))
    stage.server.script("writer", Shell("perl -pi -e s/-q/q/ totals.py"), DONE)
    sent = []
    for _ in range(2):
        stage.rolemux(root, "code", "review", task)
        sent.append(
            stage.rolemux(root, "usage", task).json["result"]["roles"]["code_reviewer"]["prompt_bytes"] / 1000
        )
    measure = "New prompt to re-review a 3-line fix in 1,000 lines"
    yield Row(measure, "kB", [sent[1] - sent[0]], None, "the first review's", sent[:1])


def step_size(stage: Stage, runs: int) -> Iterator[Row]:
    root = stage.repository()
    # Six such paths are as many as a result lists, so this is the largest case.
    paths = [f"src/reports/exporting/formats/csv_{number}.py" for number in range(6)]
    unit = {"id": "export", "objective": "Write it", "scope": paths}
    stage.server.script("planner", Reply({"status": "ready", "complexity": "trivial", "units": [unit]}))
    stage.server.script("judge", APPROVED, APPROVED)
    stage.server.script("writer", *(Write(Path(path), _module(30)) for path in paths), DONE)
    steps = [stage.rolemux(root, "plan", "start", "--task", "Add CSV export to reports")]
    plan = steps[0].json["task"]["id"]
    gate = stage.rolemux(root, "plan", "review", plan).json["result"]["approval_id"]
    decision = ("--gate", gate, "--decision=approve", "--human-confirmed")
    steps.append(stage.rolemux(root, "approval", "respond", plan, *decision))
    for _ in range(3):
        steps.append(stage.rolemux(root, *steps[-1].json["result"]["next_command"].split()[1:-1]))
    yield Row(
        "A step's JSON result, over five kinds of step", "bytes", [len(step.stdout) for step in steps], None
    )


def memory(stage: Stage, runs: int) -> Iterator[Row]:
    """The task rewrites a file of 90 MB, which is random so that git cannot compress it."""
    size, root = 90_000_000, stage.repository()
    (root / "data.bin").write_bytes(os.urandom(size))
    stage.run(root, "sh", "-c", "git add data.bin && git commit -qm Data")
    rewrite = Shell(f"head -c {size} /dev/urandom > data.bin")
    stage.server.script("writer", Write(Path("totals.py"), _module(1000)), rewrite, DONE)
    stage.server.script("judge", APPROVED)
    start = ("run", "Write it", "--scope", "totals.py,data.bin", "--check=test -s totals.py", "--id", "big")
    peaks = [stage.peak_megabytes(root, *start)]
    peaks += [stage.peak_megabytes(root, command, "big") for command in ("status", "diff")]
    gate = stage.rolemux(root, "status", "big").json["result"]["approval_id"]
    peaks.append(stage.peak_megabytes(root, "approve", "big", "--gate", gate, "--human-confirmed"))
    peaks.append(stage.peak_megabytes(root, "commit", "big"))
    assert stage.run(root, "git", "diff", "--name-only", "HEAD~").stdout.split() == ["data.bin", "totals.py"]
    measure = "Peak memory of five commands from `run` to `commit`, with a 90 MB file, without the provider"
    yield Row(measure, "MB", peaks, 150)
