"""A scratch HOME, the scripted model, and the commands that are timed against them."""

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tests.support.model_server import ModelServer, Reply
from tests.support.vendors import VENDOR_BIN

RIVALS = Path(__file__).parent / "rivals"
THIS_RELEASE, LAST_RELEASE = Path(sys.executable).parent, RIVALS / "earlier/.venv/bin"
DONE = Reply({"status": "done", "summary": "Done."})
APPROVED = Reply({"verdict": "approved", "summary": "Fine."})
CLAUDE = {
    "planner": ("claude", "planner"),
    "implementer": ("claude", "writer"),
    "reviewer": ("claude", "judge"),
}


class Run(NamedTuple):
    seconds: float
    stdout: str
    request_bytes: list[int]

    @property
    def json(self) -> dict[str, Any]:
        return json.loads(self.stdout)


class Stage:
    def __init__(self, folder: Path, server: ModelServer, release: Path = THIS_RELEASE) -> None:
        """`release` is the folder of the `rolemux` and the `python` that are measured."""
        self.folder, self.server, self.home = folder, server, folder / "home"
        self.release = release
        self.env = server.client_env(self.home) | {"GIT_CONFIG_NOSYSTEM": "1"}
        programs = [release, VENDOR_BIN, RIVALS / "node_modules/.bin", RIVALS / ".venv/bin"]
        self.env["PATH"] = os.pathsep.join([*map(str, programs), self.env["PATH"]])
        self._numbers = itertools.count()
        self.write(".gitconfig", "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
        self.configure()

    def write(self, path: str, text: str) -> None:
        """A file under HOME."""
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def configure(self, settings: str = "", **profiles: tuple[str, str]) -> None:
        roles = (CLAUDE | profiles).items()
        tables = [
            f'[profiles.{role}]\nprovider = "{name}"\nmodel = "{model}"' for role, (name, model) in roles
        ]
        self.write(".rolemux/config.toml", "\n".join([settings, *tables]))

    def repository(self, files: int = 3) -> Path:
        root = self.folder / f"repository-{next(self._numbers)}"
        for number in range(files):
            file = root / f"part{number // 5000}/folder{number // 100}/module{number}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"value = {number}\n")
            # Backdated, or git would reread each file that is as young as the index.
            os.utime(file, (0, 1_700_000_000))
        self.run(root, "sh", "-c", "git init -q -b main && git add -A && git commit -qm Start")
        return root

    def run(self, folder: Path, *command: str, stdin: str = "", exits: Sequence[int] = (0,)) -> Run:
        earlier, began = len(self.server.requests), time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=self.env, input=stdin, capture_output=True, text=True)
        seconds = time.perf_counter() - began
        if done.returncode not in exits:
            raise RuntimeError(f"{command[:3]} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}")
        return Run(seconds, done.stdout, [len(each.text.encode()) for each in self.server.requests[earlier:]])

    def rolemux(self, folder: Path, *arguments: str) -> Run:
        return self.run(folder, "rolemux", *arguments, "--json", exits=(0, 3))

    def start(self, folder: Path, scope: str) -> str:
        return self.rolemux(folder, "quick", "start", "--task", f"Write {scope}", "--scope", scope).json[
            "task"
        ]["id"]

    def peak_megabytes(self, folder: Path, *arguments: str) -> float:
        """Of RoleMux's own process, sampled every two milliseconds."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process, peak = psutil.Popen(["rolemux", *arguments, "--json"], cwd=folder, env=self.env, **quiet), 0
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.002)
        if process.returncode not in (0, 3):
            raise RuntimeError(f"{arguments} exited with {process.returncode}")
        return peak / 1e6
