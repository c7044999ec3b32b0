"""A task adds a dependency with one question and one yes."""

import io
import json
import subprocess
import tarfile

import pytest

from rolemux.providers.permissions import Permissions
from rolemux.sandbox.offers import cargos_download_hosts
from rolemux.sandbox.package_managers import read_install
from tests.engine.test_access import fetching, granting, run, serving
from tests.sandbox.world import plant, working_sandbox
from tests.support.machine import require_programs
from tests.support.scripted import approve, ask, done, write

CHANGE = write("a.py", "a = 2\n")
LOADING = "node -p \"require('leven')\""


def typing(command, printed):
    """Runs `command` in the implementer's own shell, and adds its output to `printed`."""

    def step(turn):
        permissions = Permissions.of(turn)
        with permissions.opened():
            line = permissions.line_for(command)
            ended = subprocess.run(["sh", "-c", f"{line} 2>&1"], cwd=turn.root, capture_output=True)
        printed.append(ended.stdout.decode())
        return []

    return step


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def with_a_pip(project, script):
    project.write("bin/pip", f"#!/bin/sh\n{script}\n")
    (project.root / "bin/pip").chmod(0o755)
    project.commit()


@pytest.fixture
def registry(project, home, monkeypatch):
    """An npm registry that the person's settings name, and a project with no dependency yet."""
    working_sandbox()
    require_programs("npm")
    for name in ("npm_config_registry", "NPM_CONFIG_REGISTRY"):
        monkeypatch.delenv(name, raising=False)
    with serving() as server:
        server.host, manifest = f"localhost:{server.port}", {"name": "leven", "version": "3.1.0"}
        version = manifest | {"dist": {"tarball": f"http://{server.host}/leven.tgz"}}
        server.pages = {
            "/leven": json.dumps({"name": "leven", "versions": {"3.1.0": version}}).encode(),
            "/leven.tgz": tarball({"package.json": json.dumps(manifest), "index.js": "module.exports = 42"}),
        }
        plant(home, {".npmrc": f"registry=http://{server.host}/\n"})
        project.commit({"package.json": "{}\n", "package-lock.json": "{}\n", ".gitignore": "node_modules\n"})
        yield server


@pytest.mark.confined
def test_one_yes_covers_the_files_the_install_and_the_registry(project, registry):
    printed, adding = [], "npm install leven@3"
    project.implementer.will(typing(f"{adding} | tail", printed), ask("May I?", commands=[adding]))
    project.implementer.will(typing(LOADING, printed), CHANGE, done())
    project.reviewer.will(approve())

    asking = run(project, "--check", LOADING)

    assert "put the command that adds the package in `needs.commands`" in printed[0]
    assert asking.needs == {
        "paths": ["package.json", "package-lock.json"],
        "run_now": [adding, "npm install"],
        "commands": ["npm install"],
        "hosts": [registry.host],
    }
    assert registry.visits == []

    gate = granting(project)

    assert (gate.status, printed[1]) == ("approval_required", "42\n")
    assert gate.changed_files == ["a.py", "package-lock.json", "package.json"]
    assert '"leven": "^3.1.0"' in project.reviewer.last_request.prompt


@pytest.mark.confined
def test_an_install_with_nothing_to_download_yet_still_names_the_registry(project, registry):
    project.implementer.will(ask("May I?", paths=["package.json"], commands=["npm install"]))

    assert run(project).needs["hosts"] == [registry.host]


def test_an_install_that_fails_is_told_to_the_implementer_and_not_run_again(project):
    with_a_pip(project, "echo No such package; exit 1")
    project.implementer.will(
        ask("May I?", commands=["bin/pip install typo"]), ask("Which, then?"), ask("So?")
    )
    run(project)

    assert granting(project).question == "Which, then?"
    assert "No such package" in project.implementer.last_request.prompt
    project.rolemux("tell", "job", "None.")
    assert "No such package" not in project.implementer.last_request.prompt


@pytest.mark.confined
def test_a_caveat_from_before_a_grant_does_not_reach_the_commit(project):
    working_sandbox()
    project.implementer.will(CHANGE, done(caveats=["The server is out of reach.", "Not on Windows."]))
    project.implementer.will(done(caveats=None), done(caveats=["Not on Windows."]))
    project.reviewer.will(approve())
    with serving() as server:
        run(project, "--check", fetching(server))

        project.decide(granting(project))
        project.rolemux("commit", "job")

    assert project.git("log", "-1", "--format=%B").strip().endswith("Not verified:\n- Not on Windows.")
    assert "A check failed" not in project.implementer.last_request.history


@pytest.mark.parametrize(
    ("asked", "lasting"),
    [
        ("npm i -D @types/node --ignore-scripts", "npm install --ignore-scripts"),
        ("cd web && pnpm add zod --filter app", "cd web && pnpm install"),
        ("uv add 'httpx>=0.27' --group test", "uv sync --inexact"),
        ("cargo add serde --features derive", "cargo fetch"),
        ("go get example.com/x@v1", "go mod download"),
        ("npm install -w app", "npm install -w app"),
        ("npm install --prefix web zod", "npm install --prefix web zod"),
        ("npm install zod && npm run build", "npm install zod && npm run build"),
        ("pip install httpx", "pip install httpx"),
    ],
)
def test_only_a_plain_adding_command_gives_way_to_the_install(asked, lasting):
    assert read_install(asked).lasting == lasting


def test_cargos_download_host_comes_from_the_persons_copy_of_the_index(home, monkeypatch):
    monkeypatch.delenv("CARGO_HOME", raising=False)
    copies = {"index.example-1f": "files.example", "other.example-2e": "elsewhere.example"}
    for name, host in copies.items():
        plant(home, {f".cargo/registry/index/{name}/config.json": json.dumps({"dl": f"https://{host}/c"})})

    assert cargos_download_hosts(("index.example",)) == ["files.example"]


@pytest.mark.confined
def test_a_host_that_only_the_registry_names_is_asked_for_before_any_turn_is_spent(project):
    working_sandbox()
    project.implementer.will(ask("May I?", commands=["bin/pip install httpx"]), CHANGE, done())
    project.reviewer.will(approve())
    with serving() as index, serving() as files:
        with_a_pip(project, f"{fetching(index)} && {fetching(files)}")
        run(project)

        further = granting(project)

        assert (further.needs, len(project.implementer.requests)) == (
            {"hosts": [f"localhost:{files.port}"]},
            1,
        )
        assert granting(project).status == "approval_required"
    assert "with success" in project.implementer.last_request.prompt
