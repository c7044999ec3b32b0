"""A real git repository, driven through RoleMux's command line."""

import contextlib
import io
import json
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import click

from rolemux.cli import invoke
from rolemux.workspace.workspace import Workspace
from tests.support.machine import missing_sandbox
from tests.support.scripted import approve, done, plan, write

PROFILES = """
[profiles.planner]
provider = "codex"
model = "planner"

[profiles.implementer]
provider = "claude"
model = "implementer"

[profiles.reviewer]
provider = "codex"
model = "reviewer"
"""


class _Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


class Result:
    """One command's JSON. The fields of `result` read as attributes, and are None when left out."""

    def __init__(self, exit_code, stdout):
        self.exit_code = exit_code
        self.json = json.loads(stdout)
        self.error = self.json.get("error", {})
        self.code = self.error.get("code")
        self.id = self.json.get("task", {}).get("id")
        self.phase = self.json.get("task", {}).get("phase")
        self.advisories = {each["code"]: each["message"] for each in self.json.get("advisories", [])}
        assert self.json["ok"] == (exit_code == 0) == (not self.error), self

    def __getattr__(self, name):
        return self.json.get("result", {}).get(name)

    def __repr__(self):
        return f"exit {self.exit_code}: {self.json}"


class Project:
    def __init__(self, root, provider=None):
        self.root = Path(root).resolve()
        self.provider = provider
        if provider:
            self.planner, self.implementer, self.reviewer = map(
                provider.actor, ("planner", "implementer", "reviewer")
            )

    def configure(self, settings=""):
        """Writes the user's global file: `settings`, and a model for each role."""
        file = Path.home() / ".rolemux" / "config.toml"
        file.parent.mkdir(exist_ok=True)
        if missing_sandbox() and "sandbox" not in settings:
            settings += '\n[sandbox]\nmode = "off"'
        file.write_text(f"pxpipe = false\n{settings}\n{PROFILES}")

    def git(self, *arguments, stdin=""):
        command = ["git", "--no-optional-locks", *arguments]
        done = subprocess.run(command, cwd=self.root, input=stdin.encode(), capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="surrogateescape")

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())

    def read(self, path):
        return (self.root / path).read_text()

    def hook(self, name, script):
        path = self.git("rev-parse", "--git-path", f"hooks/{name}").strip()
        self.write(path, f"#!/bin/sh\n{script}\n")
        (self.root / path).chmod(0o755)

    def commit(self, files=None, message="A commit"):
        for path, text in (files or {}).items():
            self.write(path, text)
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def users_state(self):
        """What RoleMux must never touch."""
        index = self.root / self.git("rev-parse", "--git-path", "index").strip()
        refs = self.git("for-each-ref", "refs/heads", "refs/tags", "refs/stash")
        head = self.root / self.git("rev-parse", "--git-path", "HEAD").strip()
        return index.read_bytes() if index.exists() else None, head.read_text(), refs

    def stored_state(self):
        return self.git("for-each-ref", "refs/rolemux", "refs/rolemux-local")

    def rewrite_record(self, task, change):
        """Changes a stored task behind RoleMux's back, as a plain `git fetch` could."""
        ref = f"refs/rolemux/tasks/{task}"
        record = json.loads(self.git("show", f"{ref}:task.json"))
        change(record)
        old = self.git("rev-parse", f"{ref}:task.json").strip()
        new = self.git("hash-object", "-w", "--stdin", stdin=json.dumps(record)).strip()
        tree = self.git("mktree", stdin=self.git("ls-tree", ref).replace(old, new)).strip()
        self.git("update-ref", ref, self.git("commit-tree", tree, "-p", ref, "-m", "Elsewhere").strip())

    def at_once(self, *calls):
        """Runs each `call(workspace)` in a thread of its own, as separate commands would run."""
        with ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(lambda call: call(Workspace(self.root)), calls))

    def typing(self, keys, *arguments):
        """The exit code and the screen of a command on a terminal, where a person types `keys`."""
        with mock.patch("sys.stdin", _Terminal(io.BytesIO(keys.encode()))):
            exit_code, stdout, stderr = self.printed(*arguments, stream=_Terminal)
        return exit_code, click.unstyle(stdout + stderr)

    def printed(self, *arguments, folder=".", stream=io.TextIOWrapper):
        """The exit code, stdout and stderr of a command."""
        stdout, stderr = (stream(io.BytesIO(), "utf-8", "surrogateescape", "\n") for _ in range(2))
        with (
            contextlib.chdir(self.root / folder),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
        ):
            exit_code = invoke([str(argument) for argument in arguments])
        for each in (stdout, stderr):
            each.seek(0)
        return exit_code, stdout.read(), stderr.read()

    def rolemux(self, *arguments, folder="."):
        exit_code, stdout, _ = self.printed(*arguments, "--json", folder=folder)
        return Result(exit_code, stdout)

    def follow(self, result):
        """Runs `next_command`, as a host would."""
        program, *arguments, flag = shlex.split(result.next_command)
        assert (program, flag) == ("rolemux", "--json")
        return self.rolemux(*arguments)

    def started(self, text="Change a", *options, scope="a.py"):
        result = self.rolemux("quick", "start", "--task", text, "--scope", scope, *options)
        assert result.status == "ready", result
        return result.id

    def implemented(self, text="Change a", *options, scope="a.py"):
        task = self.started(text, *options, scope=scope)
        result = self.rolemux("implement", task)
        assert result.status == "implemented", result
        return task

    def at_gate(self, text="Change a", *options, scope="a.py", files=None):
        """The gate's result, after an implementer that writes `files` and a reviewer that approves."""
        writes = [write(path, content) for path, content in (files or {"a.py": "a = 2\n"}).items()]
        self.implementer.will(*writes, done())
        self.reviewer.will(approve())
        gate = self.rolemux("code", "review", self.implemented(text, *options, scope=scope))
        assert gate.status == "approval_required", gate
        return gate

    def decide(self, gate, decision="approve", feedback=None):
        said = ["--feedback", feedback] if feedback else []
        choice = ["--gate", gate.approval_id, "--decision", decision, *said, "--human-confirmed"]
        return self.rolemux("approval", "respond", gate.id, *choice)

    def approved_plan(self, *units, complexity="medium", name="job"):
        self.planner.will(plan(*units, complexity=complexity))
        self.reviewer.will(approve())
        gate = self.rolemux("run", "The whole job", "--id", name)
        assert gate.approval_kind == "plan", gate
        assert self.decide(gate).next_action == "advance"
        return name

    def approved_unit(self, plan_id, name, files=None):
        writes = [write(path, text) for path, text in (files or {f"{name}.py": f"{name} = 1\n"}).items()]
        self.implementer.will(*writes, done())
        self.reviewer.will(approve())
        result = self.follow(self.follow(self.rolemux("work", "start", plan_id, name)))
        assert result.status == "approved", result
        return result
