"""People with real SSH and OpenPGP keys, each in a clone of their own."""

import base64
import itertools
import os
import subprocess
import tempfile

import pytest

from tests.sharing.conftest import author, clone, remote  # noqa: F401
from tests.support.machine import require_programs

SIGNERS = ".github/signers"


def run(*command):
    require_programs(command[0])
    return subprocess.run(command, capture_output=True, check=True).stdout


class Keys:
    """Gives a clone a new key to sign with, and returns its line for a signers' file."""

    def __init__(self, folder):
        self.folder, self._numbers = folder, itertools.count()

    def ssh(self, project, name, passphrase=""):
        file = self.folder / f"key-{next(self._numbers)}"
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-C", name, "-f", file)
        self._use(project, name, "ssh", file)
        return f"{name}@example.com {file.with_suffix('.pub').read_text()}"

    def gpg(self, project, name):
        owner = f"{name} {next(self._numbers)} <{name}@example.com>"
        run("gpg", "--batch", "--passphrase=", "--quick-generate-key", owner, "ed25519", "sign")
        self._use(project, name, "openpgp", f"={owner}")
        exported = base64.b64encode(run("gpg", "--export", f"={owner}")).decode()
        return f"{name}@example.com openpgp {exported}\n"

    def _use(self, project, name, kind, key):
        settings = {"user.name": name.title(), "user.email": f"{name}@example.com"}
        for setting, value in (settings | {"gpg.format": kind, "user.signingkey": key}).items():
            project.git("config", setting, value)


@pytest.fixture
def keys(home, monkeypatch):
    # Not under HOME, whose path may be too long for the socket of gpg's agent.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("GNUPGHOME", folder)
        yield Keys(home)
        if os.path.exists(f"{folder}/pubring.kbx"):
            run("gpgconf", "--homedir", folder, "--kill", "gpg-agent")


@pytest.fixture(params=["ssh", "gpg"])
def new_key(request, keys):
    return getattr(keys, request.param)


def listing(project, *lines):
    """Commits the signers' file to main, and starts the branch `work` there."""
    project.commit({SIGNERS: "".join(lines)}, "List the signers")
    project.git("switch", "-qc", "work")


def approved(project, gate, *options):
    return project.rolemux("approve", gate.id, "--gate", gate.approval_id, "--human-confirmed", *options)


def signed(project, name="fix", files=None):
    """Takes a task through a signed approval to its commit. Returns the signature."""
    files = files or {"a.py": "a = 2\n"}
    gate = project.at_gate("Change a", "--id", name, scope=",".join(files), files=files)
    signature = approved(project, gate, "--sign").signature
    assert signature and project.rolemux("commit", name).exit_code == 0
    return signature


def cosigned(project, name="fix"):
    assert project.rolemux("approve", name, "--sign", "--human-confirmed").signature


def verified(project, *options, revisions="main.."):
    return project.rolemux("verify", revisions, "--signers", SIGNERS, *options)


def broken(project, *options, revisions="main.."):
    """The rules that the range breaks."""
    result = verified(project, *options, revisions=revisions)
    rules = [failure["rule"] for commit in result.commits for failure in commit.get("failures", ())]
    assert (result.exit_code, result.code) == ((5, "UNVERIFIED") if rules else (0, None))
    return rules
