"""The commands of docs/examples/work-on-a-task.yml, run in a second clone as a runner would run them."""

import os
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.e2e.driving import ROLEMUX
from tests.sandbox.world import working_sandbox
from tests.support.model_apis import key_of
from tests.support.model_server import ModelServer, Reply, Shell

WORKFLOW = YAML(typ="safe").load((Path(__file__).parents[2] / "docs/examples/work-on-a-task.yml").read_text())
MODELS = ("--implementer", "openai/writer", "--reviewer", "openai/reader")


@pytest.fixture
def server():
    with ModelServer() as scripted:
        yield scripted


@pytest.fixture
def runner(clone, server, tmp_path):
    """Runs every step but the installation, up to the first that fails, and returns that one's name."""
    working_sandbox()

    def run(task, state):
        checkout, temporary = clone(), tmp_path / "runner"
        temporary.mkdir()
        env = os.environ | {
            "PATH": f"{ROLEMUX.parent}:{os.environ['PATH']}",
            "HOME": str(temporary),
            "RUNNER_TEMP": str(temporary),
            "GITHUB_ENV": str(temporary / "env"),
            "OPENAI_API_KEY": key_of("openai"),
            "TASK": task,
            "STATE": state,
        }
        for step in WORKFLOW["jobs"]["work"]["steps"][2:]:
            assert "${{" not in step["run"]
            shell = ["bash", "-eo", "pipefail", "-c", step["run"]]
            if subprocess.run(shell, cwd=checkout.root, env=env, stdin=subprocess.DEVNULL).returncode:
                return step["name"]
            if step["name"] == "Configure":
                env |= dict(line.split("=", 1) for line in (temporary / "env").read_text().splitlines())
                with open(env["ROLEMUX_CONFIG"], "a") as config:
                    config.write(f'[providers.openai]\nbase_url = "{server.url}"\n')
        return None

    return run


def pushed(author, *options):
    assert author.rolemux("run", "Change a", "--quick", "--later", "--id", "job", *MODELS, *options).id
    assert author.rolemux("push", "job").exit_code == 0
    refs = ("refs/rolemux/tasks/job", "refs/rolemux/tasks/job--*")
    return " ".join(author.git("for-each-ref", "--format=%(objectname)", *refs).split())


def test_a_runner_takes_a_task_to_its_gate_and_its_author_decides(author, runner, server, tmp_path):
    server.script("writer", Shell("echo 'a = 2' > a.py"), Reply({"status": "done", "summary": "Raise a"}))
    server.script("reader", Reply({"verdict": "approved", "summary": "Fine."}))
    state = pushed(author, "--check", "touch ~/escaped; grep 2 a.py")

    assert runner("job", state) is None

    assert not (tmp_path / "runner/escaped").exists()
    author.rolemux("pull", "job")
    gate = author.rolemux("approval", "show", "job")
    assert gate.status == "approval_required" and "They ran inside the sandbox" in gate.report
    assert author.decide(gate).phase == "completed"
    assert author.rolemux("apply", "job", "--worktree").exit_code == 0
    assert author.rolemux("commit", "job").exit_code == 0 and author.git("show", "HEAD:a.py") == "a = 2\n"


def test_a_state_that_changed_after_the_person_named_it_runs_nothing(author, runner, server):
    state = pushed(author)
    author.rewrite_record("job", lambda record: record.update(text="Something else"))
    author.git("push", "-q", "origin", "refs/rolemux/tasks/job")

    assert runner("job", state) == "Trust exactly that state" and not server.requests


def test_the_state_of_a_task_alone_does_not_vouch_for_its_candidates(author, runner, server):
    state = pushed(author, "--implementer", "openai/rival")

    assert runner("job", state.split()[0]) == "Trust exactly that state" and not server.requests
