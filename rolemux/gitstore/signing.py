"""Makes and checks a signature: a git commit that holds one statement. git does all the cryptography."""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import pygit2

from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore.changes import fetch_missing
from rolemux.gitstore.commits import AS_STORED
from rolemux.gitstore.git import config_options, git, run_git
from rolemux.gitstore.inspection import RECORD_BYTES, Unfit, blob_size
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import TreeReader, children, read_blob, write_blob, write_tree
from rolemux.tasks.signers import OPENPGP, Signer, Signers

SIGNERS = ".github/signers"
_FILE = "statement.json"

Flaw = Literal["unsigned", "bad_signature", "unlisted_key", "expired_key"]


class Signed(NamedTuple):
    statement: bytes
    is_intact: bool
    email: str


class KeyHolder(NamedTuple):
    name: str


def sign(repo: Repository, task_id: str, statement: bytes) -> str:
    """The id of a commit that no ref holds yet."""
    if len(statement) > RECORD_BYTES:
        raise not_signed(f"Its statement is over the limit of {RECORD_BYTES >> 20} MiB. Split the change.")
    tree = write_tree(repo, {_FILE: write_blob(repo, statement)})
    attended = os.isatty(0) and os.isatty(2)
    # git's input is a pipe here, so on a desktop ssh would look for a dialog although there is a terminal.
    env = {"SSH_ASKPASS_REQUIRE": os.environ.get("SSH_ASKPASS_REQUIRE", "never")} if attended else {}
    message = b"Approve %s\n\n%s" % (task_id.encode(), _seal(statement))
    done = run_git(
        repo.root, "commit-tree", "-S", tree.id, stdin=message, env=env, without_terminal=not attended
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[:2000]
        raise not_signed(f"git said:\n{said}\nOnce `git commit -S` works here, approve again.")
    return done.stdout.decode().strip()


def lists_signers(repo: Repository, commit: str | None) -> bool:
    """Whether `commit` has a signers' file in the usual place."""
    return commit is not None and TreeReader(repo).file(commit, SIGNERS) is not None


def has_signing_key(repo: Repository) -> bool:
    """Whether git's settings name a key, or have git sign each commit with one that it finds itself."""
    for name in ("user.signingKey", "gpg.ssh.defaultKeyCommand"):
        if run_git(repo.root, "config", name).stdout.strip():
            return True
    return run_git(repo.root, "config", "--type=bool", "commit.gpgSign").stdout.strip() == b"true"


def not_signed(why: str) -> RoleMuxError:
    message = f"The approval was not signed, so nothing was recorded. {why}"
    return RoleMuxError("SIGNING_FAILED", message, exit_code=EXIT_FAILED, retryable=True)


def read_signed(repo: Repository, commit_id: str) -> Signed | None:
    commit = repo.lib.get(commit_id)
    if not isinstance(commit, pygit2.Commit):
        return None
    try:
        files = children(repo, commit_id)
        fetch_missing(repo, [files[_FILE]])
        if blob_size(repo, files[_FILE].id) > RECORD_BYTES:
            return None
    except (KeyError, Unfit):
        return None
    statement = read_blob(repo, files[_FILE].id)
    # An ordinary signed commit, into whose tree somebody got such a file, must not pass for an approval.
    is_alone = len(files) == 1 and not commit.parent_ids
    is_intact = is_alone and commit.raw_message.endswith(b"\n\n" + _seal(statement))
    return Signed(statement, is_intact, commit.author.raw_email.decode(errors="replace"))


def _seal(statement: bytes) -> bytes:
    """What binds a signature to its statement.

    Without it, only git's SHA-1 would tie the signature to the statement.
    """
    return b"Statement-SHA256: %s\n" % hashlib.sha256(statement).hexdigest().encode()


class Keyring:
    """The keys of a signers' file, and none of the user's."""

    def __init__(self, repo: Repository, signers: Signers, folder: Path) -> None:
        self._repo, self._folder = repo, folder
        self._openpgp_names: dict[str, str] = {}
        self.unreadable = list(signers.unreadable)
        (folder / "gpg.conf").write_text("no-autostart\ntrust-model always\n")
        ssh_lines = [f"{each.line}\n" for each in signers.keys if each.kind != OPENPGP]
        (folder / "allowed").write_text("".join(ssh_lines), encoding="utf-8")
        if ssh_lines:
            _require("ssh-keygen")
        for signer in (each for each in signers.keys if each.kind == OPENPGP):
            self._import(signer)

    def holder(self, commit_id: str) -> KeyHolder | Flaw:
        """The name that the signers' file gives to the key that signed a commit."""
        settings = {
            "gpg.ssh.allowedSignersFile": self._folder / "allowed",
            "gpg.ssh.program": "ssh-keygen",
            "gpg.openpgp.program": "gpg",
            "gpg.x509.program": "false",
        }
        options = config_options(f"{name}={value}" for name, value in settings.items())
        asked = ("log", "-1", "--no-show-signature", "--format=%G?%x00%GF%x00%GP%x00%GS", commit_id, "--")
        said = git(self._repo.root, *options, *asked, env={**AS_STORED, "GNUPGHOME": str(self._folder)})
        state, key, primary_key, name = said.decode(errors="replace").removesuffix("\n").split("\0", 3)
        if state == "G" and key.startswith("SHA256:"):
            return KeyHolder(name)
        # The name in an OpenPGP key is its maker's choice. U says only that gpg has no web of trust here.
        if state in ("G", "U") and primary_key in self._openpgp_names:
            return KeyHolder(self._openpgp_names[primary_key])
        flaws: dict[str, Flaw] = {
            "N": "unsigned",
            "B": "bad_signature",
            "X": "expired_key",
            "Y": "expired_key",
        }
        return flaws.get(state, "unlisted_key")

    def _import(self, signer: Signer) -> None:
        command = [_require("gpg"), "--homedir", str(self._folder), "--batch", "--status-fd=1", "--import"]
        try:
            key = base64.b64decode(signer.key)
        except ValueError:
            key = b""
        said = subprocess.run(command, input=key, capture_output=True).stdout.decode(errors="replace")
        fingerprints = re.findall(r"^\[GNUPG:\] IMPORT_OK \d+ (\w+)$", said, re.MULTILINE)
        self._openpgp_names |= dict.fromkeys(fingerprints, signer.names[0])
        if not fingerprints:
            self.unreadable.append(signer.number)


@contextmanager
def keyring(repo: Repository, signers: Signers) -> Iterator[Keyring]:
    with tempfile.TemporaryDirectory(prefix="rolemux-") as folder:
        yield Keyring(repo, signers, Path(folder))


def _require(program: str) -> str:
    if not shutil.which(program):
        message = f"The signers' file has keys that only {program} can check. Install it, or put it on PATH."
        raise RoleMuxError("BAD_SIGNERS", message)
    return program
