"""What really happened to each line, and the promises that RoleMux is held to. It uses none of its code."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from tests.busy.checkout import PERSON, TEAM, Checkout, lines_of, pairs, writer_of


class Broken(AssertionError):
    """A promise was not kept."""


def require(promise, what, offending):
    if offending:
        raise Broken(f"{promise}: {what}: {sorted(offending)}")


def patch_between(before, after):
    old, new = pairs(before), pairs(after)
    return {("+", *each) for each in new - old} | {("-", *each) for each in old - new}


def without_moves(patch):
    """A line that goes from one file to another, as in a rename, is not itself changed."""
    signed = {(sign, line) for sign, _, line in patch}
    return {(sign, path, line) for sign, path, line in patch if not {("+", line), ("-", line)} <= signed}


@dataclass
class Known:
    """One task, as an onlooker knows it."""

    id: str
    scope: str
    checkout: Checkout
    is_review: bool
    has_a_check: bool
    prompted: set = field(default_factory=set)
    """Every row of its reviewer's prompts."""
    passed_on: list = field(default_factory=list)
    """The scoped files as each passing check saw them."""
    turned: set = field(default_factory=set)
    """What changed during its implementer's turns, whoever did it."""
    arrived: set = field(default_factory=set)
    """The lines that came into the checkout during those turns."""
    work: set = field(default_factory=set)
    """Its own lines, as its last turn left them."""
    work_files: dict = field(default_factory=dict)
    """The file of each of those lines."""
    began_with: dict | None = None
    approved: set | None = None
    gate: object = None
    is_over: bool = False

    def covers(self, path):
        return path.startswith(self.scope)

    def scoped_files(self, checkout=None):
        return {
            path: lines for path, lines in (checkout or self.checkout).files().items() if self.covers(path)
        }

    def work_to_keep(self):
        """What is there of its work; or all of it, if git has taken it away and left nothing in its place."""
        if self.is_review or not self.work:
            return set()
        files = self.scoped_files()
        committed = {
            path: lines for path, lines in self.checkout.stored("HEAD")[0].items() if self.covers(path)
        }
        if present := self.work & lines_of(files):
            return present
        written_since = {
            line for line in lines_of(files) - lines_of(self.began_with) if writer_of(line) != TEAM
        }
        return set(self.work) if files in (self.began_with, committed) and not written_since else set()

    def note_turn(self, before):
        if self.began_with is None:
            self.began_with = {path: lines for path, lines in before.items() if self.covers(path)}
        after = self.checkout.files()
        self.turned |= patch_between(before, after)
        if (self.checkout.root / ".git").is_file():  # In a worktree, also what a rebase left.
            self.turned |= patch_between(self.checkout.stored("HEAD")[0], after)
        self.arrived |= lines_of(after) - lines_of(before)
        self.work = {line for line in lines_of(after) if writer_of(line) == self.id}
        self.work_files = {line: path for path, line in pairs(after) if line in self.work}

    def note_approval(self):
        """The approved patch is the one that the gate's report told the person to read."""
        trees = re.search(r"git diff (\w+) (\w+)", Path(self.gate.artifact_path).read_text())
        before, after = self.checkout.stored(*trees.groups()) if trees else ({}, {})
        self.approved = patch_between(before, after)
        self._was_reviewed_or_named()
        self._was_written_in_a_turn_or_named()
        self._was_checked(before, after)

    def _was_reviewed_or_named(self):
        named = self.gate.advisories.get("NOT_IN_PROMPT", "")
        unseen = {
            (sign, path, line)
            for sign, path, line in without_moves(self.approved)
            if sign + line not in self.prompted and path not in named
        }
        require("reviewed", "approved, though in no prompt and not named at the gate", unseen)

    def _was_written_in_a_turn_or_named(self):
        if self.is_review:
            return
        named = self.gate.advisories.get("EDITED_BETWEEN_TURNS", "")
        # A rebase carries a rename over to whatever the new base has in that file.
        approved = without_moves(self.approved) if (self.checkout.root / ".git").is_file() else self.approved
        foreign = {
            (sign, path, line)
            for sign, path, line in approved - self.turned
            if path not in named and writer_of(line) != self.id
        }
        require("attributed", "changed between turns, and not named at the gate", foreign)

    def _was_checked(self, before, after):
        if not self.has_a_check:
            return
        approved = {path: lines for path, lines in self.scoped_files().items() if path not in before} | after
        differences = [patch_between(seen, approved) for seen in self.passed_on]
        require("checked", "no check passed on these", min(differences, key=len, default={"any files"}))

    def note_landing(self, commit):
        """From a worktree, nothing lands that a check has not passed just as the commit has it."""
        landed = {path: lines for path, lines in self.checkout.stored(commit)[0].items() if self.covers(path)}
        if self.has_a_check and landed not in self.passed_on:
            raise Broken(f"checked: no check passed on what landed: {landed}")

    def note_commit(self, commit):
        require("committed", "without an approval", {commit} if self.approved is None else ())
        before, after = self.checkout.stored(f"{commit}^", commit)
        wanted = {(sign, line) for sign, _, line in self.approved}
        # A draft that the person committed meanwhile gives way to the approved version.
        extra = {
            (sign, path, line)
            for sign, path, line in without_moves(patch_between(before, after))
            if (sign, line) not in wanted and (sign, writer_of(line)) != ("-", self.id)
        }
        if self.is_review:  # It is of everything since its base, so HEAD too holds a draft of it.
            extra -= {("-", path, line) for _, path, line in extra if f"+{line}" in self.prompted}
        require("committed", "in the commit, but not in the approved patch", extra)
        approved, held = without_moves(self.approved), lines_of(after)
        missing = {(sign, path, line) for sign, path, line in approved if sign == "+" and line not in held}
        missing |= approved & {("-", *each) for each in pairs(after)}
        require("committed", "in the approved patch, but not in the commit", missing)


class Belongings:
    """Watches the person's checkout for as long as RoleMux, and nobody else, is acting on it."""

    def __init__(self, checkout):
        self._checkout = checkout
        self._removed = set()
        self._set_aside = set()
        self._brought_back = set()
        self._touched = False
        self.hand_over()

    def hand_over(self):
        self._files, self._git_state = self._checkout.files(), self._index_and_head()

    def take_back(self):
        left = lines_of(self._checkout.files())
        self._removed |= {(path, line) for path, line in pairs(self._files) if line not in left}
        self._brought_back |= left - lines_of(self._files)
        self._touched |= self._index_and_head() != self._git_state

    def _index_and_head(self):
        return [(self._checkout.root / ".git" / name).read_bytes() for name in ("index", "HEAD")]

    def judge(self, task, arguments, result):
        removed, touched = self._removed, self._touched
        self._removed, self._touched = set(), False
        if arguments[0] != "commit":
            require("kept", "the index or HEAD was changed by", arguments[:1] if touched else ())
        said = json.dumps(result.json)
        if arguments[0] == "prune" and self._set_aside:
            require("kept", "pruned away", self._set_aside - self._checkout.kept_by_git())
        if result.worktree and arguments[0] != "commit":
            require("kept", "a task in a worktree took from the checkout", removed)
        if arguments[0] == "commit":  # Landing takes out what the person approved taking out.
            removed -= {(path, line) for sign, path, line in task.approved or () if sign == "-"}
        if not removed:
            return
        require("kept", "removed, and not named", {each for each in removed if each[0] not in said})
        kept = self._checkout.kept_by_git()
        require("kept", "removed, with no way back", {each for each in removed if each[1] not in kept})
        persons = {line for _, line in removed if writer_of(line) == PERSON}
        persons -= self._checkout.committed_lines()
        if arguments[0] == "apply":  # It takes out again what the change had taken out.
            persons -= self._brought_back | {line for sign, _, line in task.turned if sign == "-"}
        if "--human-confirmed" not in arguments:
            require("kept", "written between turns, and removed without asking", persons - task.arrived)
        if arguments[0] == "undo":
            self._set_aside |= persons
