"""A repository in which every line is unique, and what people and implementers do to it."""

import itertools
import os
import re
import subprocess
from pathlib import Path

# A lock file reaches a reviewer by name only. notes.txt is in no quick task's scope.
PATHS = ("src/a.py", "src/b.py", "src/new.py", "src/uv.lock", "notes.txt")
IGNORED = "src/rows.local"
PLACES = 4
_BUILDS_ON = "_on_"
PERSON, TEAM = "person", "team"

GIT_ACTS = {
    "stage": ["add -A"],
    "unstage": ["reset -q"],
    "stash": ["stash -q"],
    "stash everything": ["stash -q -u"],
    "pop": ["stash pop"],
    "take a file from the stash": ["checkout -q stash -- src/a.py"],
    "restore a file": ["checkout -q HEAD -- src/a.py"],
    "commit what is staged": ["commit -qm Staged"],
    "commit everything": ["add -A", "commit -qm Everything"],
    "switch to an older branch": ["switch -q older"],
    "switch to the team's branch": ["switch -q team"],
    "switch back": ["switch -q main"],
    "merge": ["merge --autostash --no-edit team"],
    "rebase": ["rebase --autostash team"],
    "reset": ["reset -q --hard"],
    "drop a commit": ["reset -q --hard HEAD~1"],
    "uncommit": ["reset -q --soft HEAD~1"],
    "clean": ["clean -qfd"],
}
OPPOSITES = {
    "stash": "pop",
    "stash everything": "pop",
    "commit everything": "uncommit",
    "switch to an older branch": "switch back",
    "switch to the team's branch": "switch back",
}


def writer_of(line):
    return line.partition("_")[0]


def unmet_needs(files):
    """What the check finds wrong: the lines that build on one which is not there, as a call does."""
    lines = lines_of(files)
    return {line for line in lines if _BUILDS_ON in line and line.partition(_BUILDS_ON)[2] not in lines}


def pairs(files):
    return {(path, line) for path, lines in files.items() for line in lines}


def lines_of(files):
    return {line for lines in files.values() for line in lines}


class Checkout:
    """`numbers` is shared by all the checkouts of one repository, so that no line is written twice."""

    def __init__(self, root, numbers=None):
        self.root = Path(root)
        self.numbers = numbers or itertools.count(100)

    def git(self, *arguments):
        """A person's git commands are often refused, so a failure is only part of the output."""
        command = ["git", "--no-optional-locks", "-C", self.root, *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout

    def files(self):
        return {path: self._lines(path) for path in PATHS if (self.root / path).exists()}

    def all_files(self):
        return self.files() | {IGNORED: self._lines(IGNORED)}

    def stored(self, *trees):
        """The files of each tree; `--cached` alone stands for the index."""
        found = {tree: {} for tree in trees}
        for row in self.git("grep", "--null", "-e", "", *trees).splitlines():
            name, is_a_line, line = row.partition("\0")
            assert is_a_line, row
            tree, _, path = name.rpartition(":")
            found[tree or "--cached"].setdefault(path, []).append(line)
        return [found[tree] for tree in trees]

    def committed_lines(self):
        return lines_of(self.stored("HEAD")[0])

    def on_any_branch(self):
        tips = self.git("for-each-ref", "--format=%(refname)", "refs/heads").split()
        return {line for files in self.stored("HEAD", *tips) for line in lines_of(files)}

    def kept_by_git(self, *refs):
        """Every line that these refs lead to."""
        history = self.git("log", *refs, "--format=", "-p", "-m", "--no-renames")
        return {row[1:] for row in history.splitlines()}

    def kept_for_the_person(self):
        """Every line of a commit on a branch or at a HEAD, in a stash, or under refs/rolemux-saved/."""
        stashes = self.git("stash", "list", "--format=%H").split()
        heads = re.findall(r"^HEAD (\w+)", self.git("worktree", "list", "--porcelain"), re.MULTILINE)
        return self.kept_by_git("--branches", "--glob=refs/rolemux-saved", *heads, *stashes)

    def edit(self, writer, how, path, where):
        """`where` is a place in the file or, for a rename, picks the new name."""
        lines = self._lines(path)
        at = len(lines) * where // (PLACES - 1)
        new = [f"{writer}_{next(self.numbers)}"]
        match how:
            case "add":
                self._save(path, lines[:at] + new + lines[at:])
            case "build on":  # The newest line that somebody else wrote, which is often not committed.
                others = [line for line in lines_of(self.all_files()) if writer_of(line) in (PERSON, TEAM)]
                needed = sorted(others, key=lambda line: int(line.partition("_")[2]))[-1:]
                self._save(path, [*lines[:at], _BUILDS_ON.join(new + needed), *lines[at:]])
            case "add with a helper":  # In a file that no commit of the task will have.
                helper, file = f"helper_{next(self.numbers)}", (IGNORED, PATHS[-1])[where % 2]
                self._save(file, [*self._lines(file), helper])
                self._save(path, [*lines[:at], _BUILDS_ON.join([*new, helper]), *lines[at:]])
            case "stand alone":
                self._save(path, [line.partition(_BUILDS_ON)[0] for line in lines])
            case "replace":
                self._save(path, lines[:at] + new + lines[at + 1 :])
            case "overwrite":
                self._save(path, new)
            case "delete":
                self._save(path, [])
            case "revert":
                self._save(path, self.stored("HEAD")[0].get(path, []))
            case "rename" if lines and not self._lines(PATHS[where]):
                os.replace(self.root / path, self.root / PATHS[where])

    def do(self, act):
        for command in GIT_ACTS[act]:
            if "conflict" in self.git(*command.split()).lower():
                self._settle_conflicts()
        if (self.root / ".git/rebase-merge").exists():  # An untracked file kept the rebase from starting.
            self.git("rebase", "--quit")

    def _settle_conflicts(self):
        """Gives up a merge or a rebase, and keeps both sides of what a stash brought."""
        if (self.root / ".git/MERGE_HEAD").exists():
            self.git("merge", "--abort")
        if (self.root / ".git/rebase-merge").exists():
            self.git("rebase", "--abort")
        self.keep_both_sides()
        self.git("reset", "-q")

    def keep_both_sides(self):
        for path, lines in self.files().items():
            if any(line[0] in "<=>" for line in lines):
                sides = re.sub(r"^\|.*?^=", "=", "\n".join(lines), flags=re.DOTALL | re.MULTILINE).split("\n")
                self._save(path, dict.fromkeys(line for line in sides if line[0] not in "<=>"))

    def _lines(self, path):
        file = self.root / path
        return file.read_text().splitlines() if file.exists() else []

    def _save(self, path, lines):
        file = self.root / path
        if not lines:
            return file.unlink(missing_ok=True)
        file.parent.mkdir(exist_ok=True)
        file.write_text("".join(f"{line}\n" for line in lines))


def make_template(root):
    """`main`, with `older` one commit behind it and `team` one ahead."""
    root.mkdir()
    checkout = Checkout(root, itertools.count())
    checkout.git("init", "-q", "--template=", "--initial-branch=main")
    (root / ".git/info").mkdir()
    (root / ".git/info/exclude").write_text(f"{IGNORED}\n")
    for path, length in (("src/a.py", 9), ("src/b.py", 6), ("notes.txt", 1)):
        for _ in range(length):
            checkout.edit(TEAM, "add", path, PLACES - 1)
    checkout.do("commit everything")
    checkout.git("branch", "older")
    checkout.edit(TEAM, "add", "src/b.py", 1)
    checkout.do("commit everything")
    checkout.git("switch", "-qc", "team")
    checkout.edit(TEAM, "add", "src/a.py", 2)
    checkout.edit(TEAM, "add", "notes.txt", 0)
    checkout.do("commit everything")
    checkout.do("switch back")
    checkout.git("repack", "-qad")
    return root
