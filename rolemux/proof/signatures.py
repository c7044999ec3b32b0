"""Signs an approval, and finds the signatures that this clone has."""

from collections.abc import Sequence
from typing import NamedTuple

from rolemux.gitstore.commits import root_commit
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.signatures import SignatureIndex, add_signature
from rolemux.gitstore.signing import has_signing_key, lists_signers, not_signed, read_signed, sign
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


def is_signed_unasked(workspace: Workspace, *, in_person: bool) -> bool:
    """Whether an approval is signed without `--sign`. `in_person` means on a terminal or in a form.

    Where `verify` will ask for a signature, a person's own decision gets one. One that a program passed on
    does not, or any agent could make the person's key vouch for it.
    """
    if workspace.config.values.sign:
        return True
    repo = workspace.repo
    has_signers = any(lists_signers(repo, repo.commit_id(name)) for name in ("HEAD", "origin/HEAD"))
    return in_person and has_signers and has_signing_key(repo)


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
    approval = signature.predicate.approval
    add_signature(repo, signature.commit, {by_gate(approval.task, approval.gate_id), *keys_of(approval)})


def has_signed(repo: Repository, family: Family, task: Task) -> bool:
    found = Signatures(repo).under(by_gate(family.root.id, task.gates[-1].id))
    gate = (task.gates[-1].decided_at, repo.user_name)
    return any((each.predicate.approval.decided_at(), each.predicate.signer) == gate for each in found)


class Signatures:
    """The signatures that this clone has. Each is read when it is first asked for."""

    def __init__(self, repo: Repository) -> None:
        self._repo, self._index = repo, SignatureIndex(repo)
        self._read: dict[str, Signature | None] = {}
        self._approvals: dict[str, list[Approval]] = {}
        self._of: dict[int, tuple[Approval, list[Signature]]] = {}

    def approvals(self, key: str) -> Sequence[Approval]:
        """The signed approvals under `key`, the oldest first. This is a `Source` for matching."""
        if key not in self._approvals:
            found = (each.predicate.approval for each in self.under(key))
            self._approvals[key] = sorted(found, key=Approval.decided_at)
        return self._approvals[key]

    def of(self, approval: Approval) -> list[Signature]:
        """The signatures that vouch for `approval`."""
        # By identity, since this is asked once for each file, and comparing approvals reads all their files.
        if id(approval) not in self._of:
            found = self.under(by_gate(approval.task, approval.gate_id))
            same = [each for each in found if _is_same_gate(each.predicate.approval, approval)]
            self._of[id(approval)] = approval, same
        return self._of[id(approval)][1]

    def under(self, key: str) -> list[Signature]:
        found = []
        for commit in self._index.under(key):
            if commit not in self._read:
                self._read[commit] = _read_signature(self._repo, commit)
            if signature := self._read[commit]:
                found.append(signature)
        return found


def _read_signature(repo: Repository, commit: str) -> Signature | None:
    stored = read_signed(repo, commit)
    if stored and (predicate := predicate_in(stored.statement)):
        return Signature(commit, predicate, stored.is_intact, stored.email)
    return None


def _is_same_gate(one: Approval, other: Approval) -> bool:
    """The files must be the same too, or a second signer would vouch for what only the first saw."""
    if one.opened_at and other.opened_at and one.opened_at != other.opened_at:
        return False
    return (one.task, one.gate_id, one.files) == (other.task, other.gate_id, other.files)
