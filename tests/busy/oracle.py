"""What really happened to each line, and the promises that RoleMux is held to. It uses none of its code."""

import json
import re
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

from tests.busy.checkout import PERSON, TEAM, Checkout, lines_of, pairs, unmet_needs, writer_of


class Broken(AssertionError):
    """A promise was not kept."""


def require(promise, what, offending):
    if offending:
        raise Broken(f"{promise}: {what}: {sorted(offending)}")


def patch_between(before, after):
    old, new = pairs(before), pairs(after)
    return {("+", *each) for each in new - old} | {("-", *each) for each in old - new}


def patch_in(diff):
    patch, paths = set(), {}
    for row in diff.splitlines():
        if header := re.fullmatch(r"(---|\+\+\+) (?:[ab]/)?(.*)", row):
            paths[row[0]] = header[2]
        elif row[:1] in ("+", "-"):
            patch.add((row[0], paths[row[0]], row[1:]))
    # A line that only changes its place within a file is there before and after.
    return {each for each in patch if not {("+", *each[1:]), ("-", *each[1:])} <= patch}


def without_moves(patch):
    """A line that goes from one file to another, as in a rename, is not itself changed."""
    signed = {(sign, line) for sign, _, line in patch}
    return {(sign, path, line) for sign, path, line in patch if not {("+", line), ("-", line)} <= signed}


@dataclass
class Known:
    """One task, as an onlooker knows it."""

    id: str
    kind: str
    scope: str
    checkout: Checkout
    """The folder in which the person sees its files."""
    has_a_check: bool
    turns_scope: str = ""
    """What its latest turn could change, which in a plan is one unit's scope."""
    prompted: set = field(default_factory=set)
    """Every row of its reviewer's prompts."""
    passed_on: list = field(default_factory=list)
    """The files as each passing check saw them."""
    turned: set = field(default_factory=set)
    """What its implementer changed."""
    deleted: set = field(default_factory=set)
    """The files that its implementer deleted or renamed."""
    work: set = field(default_factory=set)
    """Its own lines, as its last turn left them."""
    work_files: dict = field(default_factory=dict)
    """The file of each of those lines."""
    began_with: dict | None = None
    approved: set | None = None
    gate: object = None
    is_over: bool = False

    @property
    def is_review(self):
        return self.kind == "review"

    def covers(self, path):
        return path.startswith(self.scope)

    def scoped(self, files):
        return {path: lines for path, lines in files.items() if self.covers(path)}

    def within_reach(self, files):
        return lines_of({path: lines for path, lines in files.items() if path.startswith(self.turns_scope)})

    def work_to_keep(self):
        """What is there of its work; or all of it, if git has taken it away and left nothing in its place."""
        if self.is_review or not self.work:
            return set()
        files, committed = self.scoped(self.checkout.files()), self.scoped(self.checkout.stored("HEAD")[0])
        if present := self.work & lines_of(files):
            return present
        written_since = {
            line for line in lines_of(files) - lines_of(self.began_with) if writer_of(line) != TEAM
        }
        return set(self.work) if files in (self.began_with, committed) and not written_since else set()

    def note_turn(self, tree, before):
        if self.began_with is None:
            self.began_with = self.scoped(before)
        after = tree.files()
        self.turned |= patch_between(before, after)
        self.deleted |= before.keys() - after.keys()
        for path in before.keys() & after.keys():
            if any(line.startswith("<<<<<<<") for line in lines_of({path: before[path]})):
                # In a conflict, each line that stays is the implementer's choice.
                self.turned |= patch_between({}, {path: after[path]})
        if (self.checkout.root / ".git").is_file():  # In a worktree, also what a rebase left.
            self.turned |= patch_between(tree.stored("HEAD")[0], after)
        self.note_work(after)

    def note_work(self, files):
        self.work = {line for line in lines_of(self.scoped(files)) if writer_of(line) == self.id}
        self.work_files = {line: path for path, line in pairs(files) if line in self.work}

    def note_approval(self, diff, others):
        """The approved patch is the one that the person was given to read."""
        self.approved = patch_in(diff)
        self._was_reviewed_or_named()
        self._was_written_in_a_turn_or_named()
        self._was_checked(others)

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
        # A rebase, or a move of HEAD, carries a rename over to whatever the new base has in that file.
        has_a_new_base = (self.checkout.root / ".git").is_file() or "HEAD_MOVED" in self.gate.advisories
        approved = without_moves(self.approved) if has_a_new_base else self.approved
        if has_a_new_base:  # The old name then goes with all its lines, even if the person drops the new one.
            gone = self.deleted - self.checkout.files().keys()
            approved = {each for each in approved if each[1] not in gone}
        # The change's start may have a line in a file of another name than the turn that removed it.
        taken_out = {line for sign, _, line in without_moves(self.turned) if sign == "-"}
        approved = {each for each in approved if not (each[0] == "-" and each[2] in taken_out)}
        foreign = {
            (sign, path, line)
            for sign, path, line in approved - self.turned
            if path not in named and writer_of(line) != self.id
        }
        require("attributed", "changed between turns, and not named at the gate", foreign)

    def _was_checked(self, others):
        if not self.has_a_check:
            return
        left_out, shown = self.gate.advisories.get("LEFT_OUT", ""), self.scoped(self.checkout.files())
        # A file that only another task has changed is no part of this one's tree.
        theirs = {path for task in others for _, path, _ in task.turned}
        theirs -= {path for _, path, _ in self.approved}
        differences = []
        for seen in self.passed_on:
            patch = patch_between(self.scoped(seen), shown)
            differences.append({each for each in patch if each[1] not in left_out and each[1] not in theirs})
        require("checked", "no check passed on these", min(differences, key=len, default={"any files"}))

    def _passes_in_a_clone(self):
        """The commit passes the check with nothing beside it, and a check has passed on just those files."""
        with TemporaryDirectory() as folder:
            self.checkout.git("clone", "-q", "--template=", ".", folder)
            cloned = Checkout(folder).files()
        require("checked", "a fresh clone fails the check", unmet_needs(cloned))
        differences = [patch_between(seen, cloned) for seen in self.passed_on]
        require("checked", "no check passed on what landed", min(differences, key=len, default={"any files"}))

    def note_commit(self, commit):
        if self.has_a_check:
            self._passes_in_a_clone()
        require("committed", "without an approval", {commit} if self.approved is None else ())
        before, after = self.checkout.stored(f"{commit}^", commit)
        wanted = {(sign, line) for sign, _, line in self.approved}
        # A draft that the person committed meanwhile gives way to the approved version.
        extra = {
            (sign, path, line)
            for sign, path, line in without_moves(patch_between(before, after))
            if (sign, line) not in wanted and (sign, writer_of(line)) != ("-", self.id)
        }
        # If they committed the new name of a renamed file, only the removal of the old one is left.
        extra -= {
            ("-", path, line) for _, path, line in extra if path not in after and line in lines_of(after)
        }
        if self.is_review:  # It is of everything since its base, so HEAD too holds a draft of it.
            extra -= {("-", path, line) for _, path, line in extra if f"+{line}" in self.prompted}
        require("committed", "in the commit, but not in the approved patch", extra)
        approved, held = without_moves(self.approved), lines_of(after)
        missing = {(sign, path, line) for sign, path, line in approved if sign == "+" and line not in held}
        missing |= approved & {("-", *each) for each in pairs(after)}
        require("committed", "in the approved patch, but not in the commit", missing)


class Belongings:
    """Watches the person's folders for as long as RoleMux, and nobody else, is acting on them."""

    def __init__(self, checkout):
        self._checkout = checkout
        self._folders = {checkout.root: checkout}
        self._removed, self._gone, self._put_away = set(), set(), set()
        self._brought_back = set()
        self._touched = False
        self.edited_away = set()
        """The lines that an implementer took out, which the mirror then takes out of the checkout."""
        self.taken_back = set()
        """Those that the person's own edit took out, which may return with the task's work."""
        self.hand_over()

    def watch(self, worktree):
        self._folders[worktree.root] = worktree

    def hand_over(self):
        self._files, self._written = self._checkout.all_files(), self._persons_lines()
        self._git_state = self._read_git_state()

    def take_back(self):
        left = lines_of(self._checkout.all_files())
        self._removed |= {(path, line) for path, line in pairs(self._files) if line not in left}
        self._brought_back |= left - lines_of(self._files)
        # A line that the task has moved to a file in conflict is back before the command ends.
        self._removed = {each for each in self._removed if each[1] not in left - lines_of(self._files)}
        self._touched |= self._read_git_state() != self._git_state
        written = self._persons_lines()
        self._gone = (self._gone | self._written) - written
        self._put_away -= written

    def _persons_lines(self):
        on_disk = {line for each in self._folders.values() for line in lines_of(each.all_files())}
        return {line for line in on_disk if writer_of(line) == PERSON}

    def _read_git_state(self):
        folder = self._checkout.root / ".git"
        files = [folder / name for name in ("index", "HEAD", "packed-refs", "logs/refs/stash")]
        return {file: file.read_bytes() for file in (*files, *folder.glob("refs/heads/*")) if file.exists()}

    def judge(self, task, arguments, result):
        removed, touched = self._removed, self._touched
        self._removed, self._touched = set(), False
        if arguments[0] != "commit":
            require(
                "kept", "the index, a branch or the stash was changed by", arguments[:1] if touched else ()
            )
        self._require_all_that_was_written(arguments)
        if result.worktree and arguments[0] != "commit":
            require("kept", "a task in a worktree took from the checkout", removed)
        if arguments[0] == "commit":  # Landing takes out what the person approved taking out.
            removed -= {(path, line) for sign, path, line in task.approved or () if sign == "-"}
            approved = {line for sign, _, line in without_moves(task.approved or ()) if sign == "-"}
            removed = {each for each in removed if each[1] not in approved}  # Its file may have a new name.
        self._require_a_way_back(removed, arguments, result)

    def _require_all_that_was_written(self, arguments):
        """What a command took off the disk is in git, and no later clean-up takes it from there."""
        if self._gone:
            require(
                "found", "the person's lines are nowhere", self._gone - self._checkout.kept_for_the_person()
            )
            self._put_away |= self._gone & self._checkout.kept_by_git("--glob=refs/rolemux-saved")
            self._gone = set()
        if self._put_away and arguments[0] in ("prune", "abandon", "commit"):
            require("found", "saved, and then removed", self._put_away - self._checkout.kept_for_the_person())

    def _require_a_way_back(self, removed, arguments, result):
        removed = {each for each in removed if each[1] not in self.edited_away}
        if not removed:
            return
        said = json.dumps(result.json)
        require("kept", "removed, and not named", {each for each in removed if each[0] not in said})
        kept = self._checkout.kept_by_git("--all")
        require("kept", "removed, with no way back", {each for each in removed if each[1] not in kept})
        persons = {line for _, line in removed if writer_of(line) == PERSON}
        persons -= self._checkout.committed_lines() | self.taken_back
        if arguments[0] == "apply":  # It takes out again what the change had taken out.
            persons -= self._brought_back
        if "--human-confirmed" not in arguments:
            require("kept", "written by the person, and removed without asking", persons)
