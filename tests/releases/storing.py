"""Stores a repository as a release left it, and restores it elsewhere, with git and plain files alone.

STATE.bundle holds the refs. STATE.json holds what `status` said, the trust, and the files that no ref holds:
the checkout's, the worktrees', the reflogs and .git/rolemux. An older bundle has the checkout's files as the
branch `working-tree`, and none of the others.
"""

import hashlib
import json
import os
from pathlib import Path

from tests.support.project import Project

YES = "--human-confirmed"
_REFS = ("--branches", "--glob=refs/rolemux/*", "--glob=refs/rolemux-local/*", "--glob=refs/notes/*")
_IN_THE_GIT_FOLDER = ("HEAD", "logs", "rolemux", "worktrees")


def shown(project):
    """What `status` says of each task, less the paths of this machine."""
    tasks = sorted(task["id"] for task in project.rolemux("list").tasks)
    results = {task: project.rolemux("status", task, "--full").json["result"] for task in tasks}
    for result in results.values():
        result.pop("artifact_path", None)
        result.pop("worktree", None)
    return results


def store(name, state, project, folder):
    """Has `state` leave its task in `project`, and writes NAME.bundle and NAME.json."""
    for model in ("planner", "implementer", "reviewer", "member"):
        project.provider.actor(model).name = f"stored-{model}"  # No new session then has a stored id.
    project.commit({".rolemux.toml": 'checks = ["test -s a.py"]\n'})
    assert project.rolemux("trust", YES).exit_code == 0
    checkout = state(project) or project

    files = {str(file): file.read_text() for file in _files_outside_refs(checkout)}  # Before anything looks.
    trust = json.loads((Path.home() / ".rolemux" / "trust.json").read_text())
    stored = {"trust": trust[str(checkout.root / ".rolemux.toml")], "status": shown(checkout), "files": files}
    neutral = _neutral_paths(checkout)
    text = _replaced(json.dumps(stored, indent=1), neutral)
    replace_in_local_records(checkout, neutral)
    checkout.git("repack", "-adq")
    checkout.git("prune")
    everything = text + checkout.git("cat-file", "--batch-all-objects", "--batch")
    assert str(project.root.parent) not in everything and str(Path.home()) not in everything

    folder.mkdir(exist_ok=True)
    checkout.git("bundle", "create", "-q", folder / f"{name}.bundle", *_REFS)
    (folder / f"{name}.json").write_text(text + "\n")


def restore(name, project, folder):
    """Fills an empty folder, HOME and the provider's sessions. Returns what `shown` gave back then."""
    real = {neutral: path for path, neutral in _neutral_paths(project).items()}
    stored = json.loads(_replaced((folder / f"{name}.json").read_text(), real))
    project.git("init", "-q")
    project.git("fetch", "-q", "--update-head-ok", folder / f"{name}.bundle", "refs/*:refs/*")
    if "files" in stored:
        replace_in_local_records(project, real)
        _write_files(project, stored["files"])
    else:
        project.git("reset", "-q", "--hard")
        project.git("restore", "--source", "working-tree", ".")

    project.configure()
    trust = {str(project.root / ".rolemux.toml"): stored["trust"]}
    (Path.home() / ".rolemux" / "trust.json").write_text(json.dumps(trust))
    for status in stored["status"].values():
        project.provider.sessions.update({each["id"]: [] for each in status.get("sessions", {}).values()})
    return stored["status"]


def worktrees_folder(project):
    """Where 0.2.0 puts this repository's worktrees."""
    digest = hashlib.sha256(os.fsencode(project.root / ".git")).hexdigest()[:6]
    return Path.home() / ".rolemux" / "worktrees" / f"{project.root.name}-{digest}"


def replace_in_local_records(project, replacements):
    """A local record names its checkout and its worktree by their paths."""
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/rolemux-local").split():
        record = project.git("show", f"{ref}:local.json")
        old_blob, old_tree = project.git("rev-parse", f"{ref}:local.json", f"{ref}^{{tree}}").split()
        blob = project.git("hash-object", "-w", "--stdin", stdin=_replaced(record, replacements)).strip()
        tree = project.git("mktree", stdin=project.git("ls-tree", ref).replace(old_blob, blob)).strip()
        commit = project.git("cat-file", "commit", ref).replace(old_tree, tree)
        written = project.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=commit)
        project.git("update-ref", ref, written.strip())


def _neutral_paths(project):
    """What each path of this machine is stored as. HOME comes last, since it may hold the others."""
    return {
        str(worktrees_folder(project)): "/stored/worktrees",
        str(project.root): "/stored/checkout",
        str(Path.home()): "/stored/home",
    }


def _replaced(text, replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def _files_outside_refs(project):
    """An index knows files by their inodes, so it is made anew, and no state may have staged anything."""
    for tree in _working_trees(project):
        assert tree.git("diff", "--cached", "--name-only") == ""
    everything = sorted([*project.root.rglob("*"), *worktrees_folder(project).rglob("*")])
    return [file for file in everything if file.is_file() and _is_stored(file, project.root / ".git")]


def _is_stored(file, git_folder):
    if not file.is_relative_to(git_folder):
        return True
    if file.parent.name == "usage-limits":  # One lasts for minutes, so a test would depend on the clock.
        return False
    return file.relative_to(git_folder).parts[0] in _IN_THE_GIT_FOLDER and file.name != "index"


def _write_files(project, files):
    for path, text in files.items():
        project.write(path, text)
    for tree in _working_trees(project):
        tree.git("read-tree", "HEAD")
        tree.git("update-index", "-q", "--refresh")


def _working_trees(project):
    return [project, *(Project(link.parent) for link in worktrees_folder(project).glob("*/.git"))]
