"""A `codex` that only knows its version, its login and its models, all kept as files beside it."""

import json
import shutil

import pytest

_PROGRAM = """#!/bin/sh
cd "${0%/*}"
echo "$*" >> calls
case "$*" in
  --version) cat version ;;
  "login status") [ -e signed-in ] && echo "Logged in using ChatGPT" ;;
  login) echo "Enter the code:"; read -r code; [ "$code" = 1234 ] && : > signed-in ;;
  "debug models") while [ -e slow ]; do sleep 0.05; done; cat models.json ;;
  *) exit 9 ;;
esac
"""


class StandInCodex:
    def __init__(self, folder, monkeypatch):
        """It becomes the only agent CLI on PATH, which holds little else."""
        self.folder = folder
        folder.mkdir()
        self.program = folder / "codex"
        self.program.write_text(_PROGRAM)
        self.program.chmod(0o755)
        for name in ("git", "sh", "cat", "sleep"):
            (folder / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(folder))
        self.signed_in, self.slow = folder / "signed-in", folder / "slow"
        self.signed_in.touch()
        self.is_version("1.2.3")
        self.offers("sol", "luna")

    def is_version(self, version):
        (self.folder / "version").write_text(f"codex-cli {version}\n")

    def offers(self, *names, **successors):
        model = {
            "visibility": "list",
            "supported_reasoning_levels": [{"effort": "low"}, {"effort": "high"}],
            "service_tiers": [{"id": "priority"}],
        }
        models = [model | {"slug": old, "upgrade": {"model": new}} for old, new in successors.items()]
        models += [model | {"slug": name} for name in names]
        (self.folder / "models.json").write_text(json.dumps({"models": models}))

    @property
    def calls(self):
        log = self.folder / "calls"
        return log.read_text().splitlines() if log.exists() else []


@pytest.fixture
def codex(tmp_path, monkeypatch):
    stand_in = StandInCodex(tmp_path / "bin", monkeypatch)
    yield stand_in
    stand_in.slow.unlink(missing_ok=True)
