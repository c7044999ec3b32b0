"""Random histories, made with real git from signed and unsigned changes, and an oracle for their tips.

Each line that a change writes is unique, so the oracle needs no diff and none of RoleMux's code. It replays
the signed changes that the branch has taken in on a set of lines, and compares that set with the tip's.
"""

import itertools
import random
import subprocess
from collections import Counter
from dataclasses import dataclass, field

from rolemux.gitstore.commits import change_in
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.signing import sign
from rolemux.gitstore.trees import differences
from rolemux.proof.proofs import proofs
from rolemux.proof.signatures import Signature, keep
from rolemux.proof.statement import Predicate, statement_about
from rolemux.workspace.workspace import timestamp
from tests.signing.conftest import SIGNERS

FILLER = ("", "}")


@dataclass(frozen=True, order=True)
class Change:
    number: int
    added: frozenset
    removed: frozenset
    counts: bool
    """It was signed, or made on main."""


@dataclass
class Branch:
    changes: set = field(default_factory=set)
    cheats: set = field(default_factory=set)
    has_resolution: bool = False

    def take_in(self, other):
        self.changes |= other.changes
        self.cheats |= other.cheats
        self.has_resolution |= other.has_resolution


class History:
    """`main` moves by plain commits. Three other branches grow, and `work` is the one to judge."""

    def __init__(self, project, signer_line, seed):
        self.project, self.random, self.numbers = project, random.Random(seed), itertools.count(1)
        self.branches = {name: Branch() for name in ("main", "work", "left", "right")}
        self.log, self.reverted, self.name = [], [], "main"
        for name in "abcd":
            self._write(f"{name}.txt", self._new_lines(14))
        project.commit({SIGNERS: signer_line})
        self.repo, self.root = Repository(project.root), self._git("rev-list", "--max-parents=0", "HEAD")
        self.first_lines = set(self._lines())
        for name in ("work", "left", "right"):
            self._git("branch", name)

    def grow(self, *, may_cheat):
        honest = [self.edit] * 4 + [
            self.rename,
            self.revert,
            self.rebase,
            self.squash,
            self.merge,
            self.merge,
        ]
        cheats = [self.unsigned_edit, self.half, self.merge_ours, self.merge_ours, self.merge_and_edit]
        for _ in range(self.random.randint(5, 11)):
            self._switch(self.random.choice(["main", "work", "work", "left", "right"]))
            if self.name == "main":
                self._step(self.random.choice([self.edit, self.edit, self.rename, self.pick]))
            else:
                self._step(self.random.choice(cheats if may_cheat and self.random.random() < 0.2 else honest))
        self._switch("work")
        endings = [self.merge, self.merge, self.rebase, self.squash]
        self._step(self.random.choice(endings + (cheats[2:] if may_cheat else [])))

    # The oracle

    def wrong_lines(self):
        """The lines that the tip has without an approval, and the approved ones that it has lost."""
        work, lines = self.branches["work"], self._lines()
        # A merge may drop a change whose revert was signed on another branch, since that is approved too.
        for count in range(len(self.reverted) + 1):
            for chosen in itertools.combinations(self.reverted, count):
                if not any(self._compare(Branch(work.changes.difference(chosen)), lines)):
                    return set(), set()
        return self._compare(work, lines)

    def _compare(self, branch, lines):
        expected = set(self.first_lines)
        for change in sorted(branch.changes):
            if change.counts:
                expected = (expected - change.removed) | change.added
        found = Counter(lines)
        return set(found - Counter(expected)), expected - set(found)

    # Steps

    def edit(self):
        self._commit(self._edit_files, signed=True)

    def unsigned_edit(self):
        self.branch.cheats.add("unsigned")
        self._commit(self._edit_files, signed=False)

    def rename(self):
        self._commit(
            lambda: self._git("mv", self._pick_files(1)[0], f"{next(self.numbers)}.txt"), signed=True
        )

    def half(self):
        paths = self._pick_files(2)
        self._commit(lambda: [self._edit_file(path) for path in paths], signed=True)
        self._git("checkout", "HEAD~", "--", paths[0])
        self._git("commit", "-q", "--amend", "--no-edit")
        self.branch.cheats.add("half")

    def revert(self):
        commits = self._git("rev-list", "--no-merges", "-2", "HEAD", f"^{self.root}").split()
        if commits and not self.branch.cheats:
            self._commit(lambda: self._git("revert", "-n", self.random.choice(commits)), signed=True)
            revert = max(self.branch.changes)
            for change in self.branch.changes:
                if (change.added, change.removed) == (revert.removed, revert.added):
                    self.reverted.append(change)

    def pick(self):
        """main takes a branch's first commit, as when a part of a pull request lands early."""
        commits = self._git("rev-list", "--reverse", "--no-merges", "main..work").split()
        if commits and not self.branches["work"].cheats:
            number = self._git("log", "-1", "--format=%s", commits[0])
            same = {each for each in self.branches["work"].changes if str(each.number) == number}
            if same:
                self._git("cherry-pick", "-x", commits[0])
                self.branch.changes |= same

    def rebase(self):
        # A rebase drops what was done in a merge, so the oracle would still expect it.
        if not self.branch.cheats & {"ours", "edit in a merge"} and not self.branch.has_resolution:
            self._git("rebase", "-q", "main")
            self.branch.take_in(self.branches["main"])

    def squash(self):
        # A squash of a merge that dropped a whole change is as if nobody had ever made that change.
        if "ours" not in self.branch.cheats and not any(self._compare_if_honest()):
            self._git("reset", "-q", "--soft", self._git("merge-base", "main", "HEAD"))
            self._git("commit", "-q", "--allow-empty", "-m", "Squashed")

    def merge(self):
        others = self._pick_branches()
        try:
            self._git("merge", "-q", "--no-ff", "--no-edit", *others)
        except subprocess.CalledProcessError:
            if others != ["main"] or self.branch.cheats:
                raise
            self._resolve()
        self._take_in(others)

    def merge_ours(self):
        others = self._pick_branches()
        self._git("merge", "-q", "--no-ff", "--no-commit", "-s", "ours", *others)
        self._take_in(others)
        self.branch.cheats.add("ours")
        if self.random.random() < 0.5:
            self._commit(self._edit_files, signed=True)
        else:
            self._git("commit", "-q", "--allow-empty", "-m", "Ours")

    def merge_and_edit(self):
        others = self._pick_branches()
        self._git("merge", "-q", "--no-ff", "--no-commit", *others)
        self._take_in(others)
        self.branch.cheats.add("edit in a merge")
        self._commit(self._edit_files, signed=self.random.random() < 0.3)

    # Plumbing

    @property
    def branch(self):
        return self.branches[self.name]

    def _compare_if_honest(self):
        return () if self.branch.cheats else self._compare(self.branch, self._lines())

    def _resolve(self):
        """Keeps both sides of each conflict, and has the whole branch signed as it then is."""
        states = {line[:2] for line in self._git("status", "--porcelain").split("\n")}
        if states & {"DU", "UD", "AU", "UA", "DD", "AA"}:
            raise subprocess.CalledProcessError(1, "a conflict of names")
        for path in self._files():
            self._write(path, [line for line in self._read(path) if line[:3] not in ("<<<", "===", ">>>")])
        self.project.commit(message="Resolved")
        self._take_in(["main"])
        surplus, lacking = self._compare(self.branch, self._lines())
        self.branch.changes.add(Change(next(self.numbers), frozenset(surplus), frozenset(lacking), True))
        self._sign("main", reviewed_commit=self._git("rev-parse", "HEAD"))
        self.branch.has_resolution = True

    def _step(self, step):
        start = self._git("rev-parse", "HEAD")
        try:
            step()
        except subprocess.CalledProcessError:
            for command in ("rebase", "cherry-pick", "revert"):
                subprocess.run(["git", command, "--abort"], cwd=self.project.root, capture_output=True)
            self._git("reset", "-q", "--hard", start)
        if self._git("rev-parse", "HEAD") != start:
            self.log.append(f"{self.name}: {step.__name__}")

    def _commit(self, act, *, signed):
        before, number = set(self._lines()), next(self.numbers)
        tree = self._git("write-tree")
        act()
        after = set(self._lines())
        self._git("add", "-A")
        self._git("commit", "-qm", str(number))
        self.branch.changes.add(Change(number, frozenset(after - before), frozenset(before - after), signed))
        if signed and self.name != "main":
            self._sign(tree)

    def _sign(self, base, **more):
        old, new = self._git("rev-parse", base, "HEAD").split()
        change = change_in(self.repo, old, new, [path for path, _, _ in differences(self.repo, old, new)])
        number = next(self.numbers)
        predicate = Predicate(
            root_commit=self.root,
            task=f"task-{number}",
            gate={"id": "code-1", "decided_at": timestamp(number)},
            signer="",
            signed_at="",
            models={},
            verdicts=(),
            checks=(),
            unreviewed_files=(),
            plan="none",
            files=tuple(proofs(self.repo, change)),
            **more,
        )
        commit = sign(self.repo, predicate.task, statement_about(predicate).text())
        keep(self.repo, Signature(commit, predicate))

    def _edit_files(self):
        for path in self._pick_files(self.random.randint(1, 2)):
            self._edit_file(path)
        if self.random.random() < 0.15:
            self._write(f"{next(self.numbers)}.txt", self._new_lines(8))
        if self.random.random() < 0.1 and len(self._files()) > 3:
            (self.project.root / self._pick_files(1)[0]).unlink()

    def _edit_file(self, path):
        lines = self._read(path)
        at = self.random.randrange(len(lines))
        lines[at : at + self.random.randint(0, 2)] = self._new_lines(self.random.randint(1, 2))
        self._write(path, lines)

    def _new_lines(self, count):
        lines = []
        for _ in range(count):
            lines.append(f"line {next(self.numbers)} {self.random.getrandbits(40):x}")
            if self.random.random() < 0.25:
                lines.append(self.random.choice(FILLER))
        return lines

    def _pick_branches(self):
        others = [name for name in self.branches if name != self.name]
        return self.random.sample(others, self.random.choice([1, 1, 1, 2, 3]))

    def _take_in(self, names):
        for name in names:
            self.branch.take_in(self.branches[name])

    def _pick_files(self, count):
        return self.random.sample(self._files(), min(count, len(self._files())))

    def _files(self):
        return sorted(file.name for file in self.project.root.glob("*.txt"))

    def _lines(self):
        return [line for path in self._files() for line in self._read(path) if line not in FILLER]

    def _read(self, path):
        return self.project.read(path).splitlines()

    def _write(self, path, lines):
        self.project.write(path, "".join(f"{line}\n" for line in lines))

    def _switch(self, name):
        self._git("switch", "-q", name)
        self.name = name

    def _git(self, *arguments):
        command = ["git", *arguments]
        done = subprocess.run(command, cwd=self.project.root, capture_output=True, text=True, check=True)
        return done.stdout.strip()
