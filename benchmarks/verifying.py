"""How `verify` fares with long ranges and many approvals."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pygit2

from benchmarks.figures import Row, in_turns
from benchmarks.overhead import seconds
from benchmarks.stage import Stage
from rolemux.gitstore import refs
from rolemux.gitstore.commits import root_commit
from rolemux.gitstore.notes import add_notes
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.signing import sign
from rolemux.gitstore.trees import write_blob, write_tree
from rolemux.proof.proofs import proofs
from rolemux.proof.signatures import Signature, keep
from rolemux.proof.statement import Predicate, statement_about
from rolemux.tasks.approval import NOTE_FORMAT, Approval

_LINES = 50


def _rebased(stage: Stage, count: int, *, signed: bool) -> Path:
    """Each commit edits the same file. Its approval is of that edit on a base with another first line."""
    root = stage.repository(files=1)
    repo, key = Repository(root), stage.folder / "key"
    pygit2.settings.enable_fsync_gitdir(False)
    stage.run(root, "sh", "-c", f"git config gpg.format ssh && git config user.signingkey {key}")
    tip = repo.commit_id("HEAD") or ""
    first, lines, notes, before = (
        root_commit(repo, tip),
        [b"line %d\n" % at for at in range(_LINES)],
        {},
        None,
    )
    for number in range(count + 1):
        lines[5 + number % (_LINES - 5)] = b"edit %d\n" % number
        approved, rebased = (write_blob(repo, b"".join([top, *lines])) for top in (b"old\n", b"new\n"))
        tip = refs.write_commit(repo, write_tree(repo, {"hot.txt": rebased}).id, f"Edit {number}", [tip])
        if before:
            files = tuple(proofs(repo, {"hot.txt": (before, approved)}))
            approval = Approval(NOTE_FORMAT, f"task-{number}", {"id": "code-1"}, {}, (), (), files)
            if signed:
                with patch.dict("os.environ", stage.env):
                    _sign(repo, approval, first)
            else:
                notes[approved.id] = [approval.line()]
        before = approved
    add_notes(repo, notes)
    stage.run(root, "git", "update-ref", "HEAD", tip)
    return root


def _sign(repo: Repository, approval: Approval, root: str) -> None:
    shared = {
        name: getattr(approval, name) for name in ("task", "gate", "models", "verdicts", "checks", "files")
    }
    predicate = Predicate(
        root_commit=root, signer="", signed_at="", unreviewed_files=(), plan="none", **shared
    )
    keep(repo, Signature(sign(repo, approval.task, statement_about(predicate).text()), predicate))


def verify(stage: Stage, runs: int) -> Iterator[Row]:
    short, long = (_rebased(stage, count, signed=False) for count in (100, 1000))
    many, few = in_turns(
        runs,
        lambda: stage.rolemux(long, "verify", "HEAD~1000.."),
        lambda: stage.rolemux(short, "verify", "HEAD~100.."),
        warm_up=False,
    )
    assert [each["match"] for each in many[0].json["result"]["commits"]] == ["same_patch"] * 1000
    yield Row("`verify` over 1,000 rebased commits", "s", seconds(many), None, "over 100", seconds(few))


def verify_signed(stage: Stage, runs: int) -> Iterator[Row]:
    stage.run(stage.folder, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    signers = stage.folder / "signers"
    signers.write_text(f"bench@example.com {(stage.folder / 'key.pub').read_text()}")
    young, old = (_rebased(stage, count, signed=True) for count in (5, 200))

    def last(count: int, root: Path):
        return partial(stage.rolemux, root, "verify", f"HEAD~{count}..", "--signers", str(signers))

    alone, among, longer = in_turns(runs, last(5, young), last(5, old), last(50, old), warm_up=False)
    yield Row(
        "`verify --signers` over 50 rebased commits", "s", seconds(longer), None, "over 5", seconds(among)
    )
    yield Row("The same over 5, among 200 signatures", "s", seconds(among), None, "among 5", seconds(alone))
