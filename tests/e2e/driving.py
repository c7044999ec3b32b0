"""A repository driven through the installed `rolemux` command, one real process for each call."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.project import Project, Result
from tests.support.waiting import wait_until

ROLEMUX = Path(sys.executable).with_name("rolemux")
STAND_IN = Path(__file__).parents[1] / "support" / "stand_in_claude.py"
_LONGEST_COMMAND_SECONDS = 600


def write_config(profiles, settings=""):
    """`profiles` gives each role's provider and model."""
    tables = [
        f'[profiles.{role}]\nprovider = "{provider}"\nmodel = "{model}"'
        for role, (provider, model) in profiles.items()
    ]
    file = Path.home() / ".rolemux" / "config.toml"
    file.parent.mkdir(exist_ok=True)
    file.write_text("\n".join(["pxpipe = false", settings, *tables, ""]))


class Running(subprocess.Popen):
    """A command in a process group of its own, as a shell or a host starts it."""

    def __init__(self, command, folder):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        super().__init__(command, cwd=folder, text=True, start_new_session=True, **pipes)

    def signal_group(self, number):
        os.killpg(self.pid, number)

    def descendants(self):
        return [each.pid for each in psutil.Process(self.pid).children(recursive=True)]

    def result(self):
        stdout, stderr = self.communicate(timeout=_LONGEST_COMMAND_SECONDS)
        assert stdout and "Traceback" not in stderr, stderr
        return Result(self.returncode, stdout)


class Installed(Project):
    def __init__(self, root):
        super().__init__(root)
        self.started_commands = []

    def start(self, *arguments):
        self.started_commands.append(Running([ROLEMUX, *map(str, arguments), "--json"], self.root))
        return self.started_commands[-1]

    def rolemux(self, *arguments):
        return self.start(*arguments).result()

    def look(self, *arguments):
        """The same command inside this process, which spares a start-up where that proves nothing."""
        return super().rolemux(*arguments)

    def sign_approvals(self, folder):
        """From now on, with a new key. Returns the signers' file that lists it."""
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
        self.git("config", "gpg.format", "ssh")
        self.git("config", "user.signingKey", str(folder / "key"))
        config = Path.home() / ".rolemux/config.toml"
        config.write_text(f"sign = true\n{config.read_text()}")
        (folder / "signers").write_text(f"test@example.com {(folder / 'key.pub').read_text()}")
        return folder / "signers"

    @staticmethod
    def approval_of(gate):
        """The arguments that approve a gate."""
        decision = ["--gate", gate.approval_id, "--decision", "approve", "--human-confirmed"]
        return ["approval", "respond", gate.approval_task_id, *decision]

    def subjects(self, task_id):
        return self.git("log", "--reverse", "--format=%s", f"refs/rolemux/tasks/{task_id}").splitlines()

    def processes(self):
        """Whatever runs in the checkout: RoleMux, its providers and checks, and their children."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and Path(process.cwd()).is_relative_to(self.root):
                    found.append(process)
        return found

    def wait_until_nothing_runs(self):
        wait_until(lambda: not self.processes())

    def end_what_a_failed_test_left(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        for command in self.started_commands:
            command.__exit__(None, None, None)


class StandIns:
    """Fills every role with tests/support/stand_in_claude.py. A task's text has to be `Build NAME`."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "log").touch()
        command = json.dumps([sys.executable, "-IS", str(STAND_IN), str(folder)])
        roles = ("planner", "implementer", "plan_reviewer", "code_reviewer")
        profiles = {role: ("claude", role.replace("_", "-")) for role in roles}
        write_config(profiles, f"[providers.claude]\ncommand = {command}")

    def logged(self, event, role=None):
        entries = map(json.loads, (self.folder / "log").read_text().split("\n")[:-1])
        return [entry for entry in entries if entry["event"] == event and role in (None, entry["role"])]

    def hold(self, role):
        """The role does its work, then keeps its reply back until `release`."""
        (self.folder / f"hold-{role}").touch()

    def wait_until_held(self, role, turns=1):
        wait_until(lambda: len(self.logged("held", role)) >= turns)

    def crash(self, role):
        """The role does its work, then exits with an error, until `release`."""
        (self.folder / f"crash-{role}").touch()

    def release(self, role):
        for switch in ("hold", "crash"):
            (self.folder / f"{switch}-{role}").unlink(missing_ok=True)
