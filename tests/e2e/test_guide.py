"""Types each command of docs/guide.md on a terminal, and compares the output with what the guide shows."""

import re
import shlex
from urllib.request import urlopen

import pytest

from tests.e2e.test_demo import (
    CODE_GATE,
    DEMO,
    ROOT,
    assert_is_mended_and_committed,
    needs_a_sandbox,
    project_in,
)
from tests.e2e.test_demo import env as env
from tests.support.terminal import on_a_terminal
from tests.support.waiting import wait_until

GUIDE = (ROOT / "docs" / "guide.md").read_text()
SHELL, QUESTIONS = "demo$", (CODE_GATE, "[y/N]:")
# Commits, the end of a task's id, and ports.
VARYING = re.compile(r"\b([0-9a-f]{12}|[0-9a-f]{6})\b|(?<=127\.0\.0\.1:)\d+")


def steps_of(guide):
    """Each command, with the lines shown under it."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", guide, re.MULTILINE | re.DOTALL)
    assert {language for language, _ in blocks} == {"console"}, "a block of another kind would go untested"
    _, *steps = re.split(r"^\$ ", "".join(text for _, text in blocks), flags=re.MULTILINE)
    return [(command, shown) for command, *shown in map(str.splitlines, steps)]


def fits(shown, printed):
    """`…` stands for any number of lines, and everything else must be there as it is."""

    def steady(line):
        return VARYING.sub("#", line.rstrip()) + "\n"

    pattern = "".join(r"(?:.*\n)*" if line == "…" else re.escape(steady(line)) for line in shown)
    return re.fullmatch(pattern, "".join(map(steady, printed))) is not None


def answering(terminal, shown):
    """The screen up to the shell's next prompt, with all that the guide types on the way."""
    answers = [line.rpartition(" ")[2] for line in shown if line.rpartition(" ")[0].endswith(QUESTIONS)]
    for line in shown:
        if line.startswith("> "):
            wait_until(lambda: "implementer ·" in "".join(terminal.lines()))
            terminal.type(line.removeprefix("> ") + "\r")
    printed = [""]
    while True:
        prompt = terminal.wait_for(SHELL, *QUESTIONS)
        first, *rest = terminal.lines()
        printed[-1:] = [printed[-1] + first, *rest]
        if prompt not in QUESTIONS:
            return printed[1:-1]  # Between the command's echo and the prompt.
        assert answers, f"The guide does not show this question: {printed[-1]}"
        terminal.enter(answers.pop(0))


def test_every_command_prints_what_the_guide_shows(env, home, tmp_path):
    needs_a_sandbox()
    steps = steps_of(GUIDE)
    program, *options = shlex.split(steps[0][0])
    assert ROOT / program in DEMO

    with on_a_terminal([*DEMO, *options], env=env) as terminal:
        for number, (command, shown) in enumerate(steps):
            if number:
                terminal.enter(f'{command} || echo "exit code $?"')
            printed = answering(terminal, shown)
            assert fits(shown, printed), "\n".join([f"$ {command}", *printed])
            # 3 is a task that waits at its gate.
            assert {line for line in printed if line.startswith("exit code")} <= {"exit code 3"}, command
            if command == "rolemux pr":
                with urlopen(printed[0].removeprefix("Opened ")) as page:
                    pull_request = page.read().decode()
        assert terminal.process.returncode == 0

    assert "python3 -m unittest" in pull_request and "1998 cents" in pull_request
    project = project_in(tmp_path)
    assert_is_mended_and_committed(project)
    assert (
        project.git("ls-remote", "origin", "rolemux/*").split()[0] == project.git("rev-parse", "HEAD").strip()
    )
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(
    "shown", [["one"], ["one", "three"], ["…", "two"], ["…", "three", "…", "one", "…"], ["…", "tw", "…"]]
)
def test_output_that_differs_from_the_guide_is_noticed(shown):
    assert fits(["one", "…", "three"], ["one", "two", "three"]) and not fits(shown, ["one", "two", "three"])
