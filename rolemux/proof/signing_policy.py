"""Whose signatures count, and whether an approval has enough of them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from rolemux.config.disk import read_text
from rolemux.errors import RoleMuxError
from rolemux.gitstore.changes import fetch_missing
from rolemux.gitstore.commits import Commit, root_commit
from rolemux.gitstore.lines import are_plain
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.signing import Flaw, KeyHolder, Keyring, keyring
from rolemux.gitstore.trees import TreeReader, read_blob
from rolemux.proof.signatures import Signature, Signatures
from rolemux.tasks.approval import Approval
from rolemux.tasks.signers import Person, Signers, signers_in
from rolemux.text import decode_text

Unfit = Flaw | Literal["other_repository"]
Shortfall = Unfit | Literal["own_approval", "too_few_approvals"]


class Demand(NamedTuple):
    """Whose signatures `verify` asks for, and how many."""

    signers: Path
    approvals: int = 1
    not_author: bool = False


class SigningPolicy:
    """Judges an approval by its signatures."""

    def __init__(self, demand: Demand, signers: Signers, keys: Keyring, root: str, found: Signatures) -> None:
        self._demand, self._signers, self._keys = demand, signers, keys
        self._root, self._signatures = root, found
        self._judged: dict[str, Person | Unfit] = {}
        self.unreadable_lines = sorted(keys.unreadable)

    def approvers(self, commit: Commit, approval: Approval) -> list[Person]:
        """The different people whose signatures count for this commit."""
        people = {each for each in self._judgements(approval) if isinstance(each, Person)}
        if self._demand.not_author:
            people = {each for each in people if not self._is_author(each, commit, approval)}
        return sorted(people, key=lambda person: person.names)

    def _is_author(self, person: Person, commit: Commit, approval: Approval) -> bool:
        """People commit under addresses that nobody listed. A signature's own can only count against it."""
        own = (each for each in self._signatures.of(approval) if self._judged[each.commit] == person)
        email = commit.author_email
        return person.has_address(email) or any(each.email.casefold() == email.casefold() for each in own)

    def shortfall(self, commit: Commit, approval: Approval) -> Shortfall | None:
        if people := self.approvers(commit, approval):
            return None if len(people) >= self._demand.approvals else "too_few_approvals"
        flaws: list[Shortfall] = []
        for each in self._judgements(approval):
            if isinstance(each, Person):
                return "own_approval"
            flaws.append(each)
        return min(flaws, default="unsigned")

    def _judgements(self, approval: Approval) -> list[Person | Unfit]:
        """Whose each signature of `approval` is, or what is wrong with it.

        Those who decided the same gate apart count only beside a listed person who signed this very record.
        Otherwise anybody could copy a signed statement, and give it another time or commit.
        """
        own, others = [], []
        for signature in self._signatures.of(approval):
            if signature.commit not in self._judged:
                self._judged[signature.commit] = self._judge(signature)
            signed = signature.predicate.approval
            if signed.key == approval.key and approval.reviewed_commit in ("", signed.reviewed_commit):
                own.append(self._judged[signature.commit])
            else:
                others.append(self._judged[signature.commit])
        if any(isinstance(each, Person) for each in own):
            return own + others
        return own

    def _judge(self, signature: Signature) -> Person | Unfit:
        if not signature.is_intact:
            return "bad_signature"
        if signature.predicate.root_commit != self._root:
            return "other_repository"
        holder = self._keys.holder(signature.commit)
        return self._signers.person(holder.name) if isinstance(holder, KeyHolder) else holder


@contextmanager
def policy_at(
    repo: Repository, demand: Demand, base: str | None, oldest: Commit, found: Signatures
) -> Iterator[SigningPolicy]:
    """Nothing that the range holds has a say: neither on the signers, nor on which repository this is."""
    signers = signers_in(_signers_text(repo, demand.signers, base))
    if not signers.keys:
        message = f"{demand.signers} lists no key. Give each one a line: `E-MAIL TYPE KEY`."
        raise RoleMuxError("BAD_SIGNERS", message)
    root = root_commit(repo, base or oldest.id)
    with keyring(repo, signers) as keys:
        yield SigningPolicy(demand, signers, keys, root, found)


def _signers_text(repo: Repository, file: Path, base: str | None) -> str:
    path = _path_inside(repo, file)
    if path is None:
        return read_text(file, code="BAD_SIGNERS")
    entry = TreeReader(repo).file(base, path) if base else None
    if entry is None or not are_plain(entry):
        lack = f"{base[:12]} has no such file" if base else "this range has no base"
        raise RoleMuxError(
            "BAD_SIGNERS",
            f"{path} lies in the repository, so it is read at the range's base, but {lack}. Commit it to the "
            "base branch first, or name a file outside the repository.",
        )
    fetch_missing(repo, [entry])
    return decode_text(read_blob(repo, entry.id), f"{path} at {base:.12}", "BAD_SIGNERS")


def _path_inside(repo: Repository, file: Path) -> str | None:
    """Follows links only up to the checkout, since one within it may be the range's own work."""
    reached = Path(file.absolute().anchor)
    for name in file.absolute().parts[1:]:
        if reached.is_relative_to(repo.root):
            reached = Path(os.path.normpath(reached / name))
        else:
            reached = (reached / name).resolve()
            # On macOS, another spelling of the checkout's name leads there too.
            if reached.exists() and reached.samefile(repo.root):
                reached = repo.root
    if reached.is_relative_to(repo.root) and not reached.is_relative_to(repo.common_dir):
        return reached.relative_to(repo.root).as_posix()
    return None
