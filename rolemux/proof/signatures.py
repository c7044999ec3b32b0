"""Signs an approval, and finds the signatures that this clone has."""

from collections.abc import Sequence
from typing import NamedTuple

from rolemux.gitstore.commits import root_commit
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.signatures import SignatureIndex, add_signature
from rolemux.gitstore.signing import not_signed, read_signed, sign
from rolemux.proof.proofs import approval_record
from rolemux.proof.statement import Predicate, predicate_in, statement_of
from rolemux.tasks.approval import Approval, by_gate, keys_of
from rolemux.tasks.family import Family
from rolemux.tasks.task import Task
from rolemux.workspace.workspace import Workspace, timestamp


class Signature(NamedTuple):
    """What it claims. Whether its key is anybody's is for `signing_policy.py` to say."""

    commit: str
    predicate: Predicate
    is_intact: bool = True
    email: str = ""
    """The address under which the signer makes commits."""


def signed(workspace: Workspace, family: Family, task: Task) -> Signature:
    """Asks the person's key to sign the approval of `task`. It is kept only once `keep` is called."""
    repo = workspace.repo
    if (head := repo.commit_id("HEAD")) is None:
        raise not_signed("A signature names the repository by its first commit, so make one.")
    approval, root = approval_record(workspace, family, task), root_commit(repo, head)
    statement = statement_of(family, task, approval, root_commit=root, signer=repo.user_name, now=timestamp())
    workspace.announce(task.id, "signing; your key may ask for a touch or a passphrase")
    return Signature(sign(repo, approval.task, statement.text()), statement.predicate)


def keep(repo: Repository, signature: Signature) -> None:
    approval = signature.predicate.approval()
    add_signature(repo, signature.commit, {by_gate(*approval.key), *keys_of(approval)})


def has_signed(repo: Repository, family: Family, task: Task) -> bool:
    found = Signatures(repo).under(by_gate(family.root.id, task.gates[-1].id))
    gate = (task.gates[-1].decided_at, repo.user_name)
    return any((each.predicate.approval().decided_at(), each.predicate.signer) == gate for each in found)


class Signatures:
    def __init__(self, repo: Repository) -> None:
        self._repo, self._index = repo, SignatureIndex(repo)
        self._read: dict[str, Signature | None] = {}
        self._approvals: dict[str, list[Approval]] = {}

    def approvals(self, key: str) -> Sequence[Approval]:
        """A `Source` for matching."""
        if key not in self._approvals:
            found = (each.predicate.approval() for each in self.under(key))
            self._approvals[key] = sorted(found, key=Approval.decided_at)
        return self._approvals[key]

    def of(self, approval: Approval) -> list[Signature]:
        """Only those of the very same files, or a second signer would vouch for what only the first saw."""
        found = self.under(by_gate(*approval.key))
        same = (each for each in found if each.predicate.approval().key == approval.key)
        return [each for each in same if each.predicate.files == approval.files]

    def under(self, key: str) -> list[Signature]:
        commits = self._index.under(key)
        for commit in (each for each in commits if each not in self._read):
            stored = read_signed(self._repo, commit)
            predicate = predicate_in(stored.statement) if stored else None
            self._read[commit] = (
                Signature(commit, predicate, stored.is_intact, stored.email) if stored and predicate else None
            )
        return [signature for commit in commits if (signature := self._read[commit])]
