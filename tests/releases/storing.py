"""Stores a repository as a release left it, and restores it elsewhere, with git and plain files alone.

STATE.bundle holds the refs, and STATE.pack what `.keep` files save from `git gc`. STATE.json holds what
`status` said, the trust, and the files that no ref holds: the checkout's, the worktrees', the reflogs and
.git/rolemux. An older bundle has the checkout's files as the branch `working-tree`, and none of the others.
"""

import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.project import Project

YES = "--human-confirmed"
_REFS = (
    "--branches",
    "--glob=refs/notes/*",
    *(f"--glob=refs/{name}/*" for name in ("rolemux", "rolemux-local", "rolemux-saved")),
)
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
    text = _replaced(json.dumps(stored, indent=1), _neutral_paths(checkout))
    require_no_local_path(text)

    folder.mkdir(exist_ok=True)
    store_objects(checkout, folder / f"{name}.bundle")
    (folder / f"{name}.json").write_text(text + "\n")


def store_objects(project, bundle):
    """Writes what survives `git gc --prune=now`. The repository is of no use afterwards."""
    _replace_in_local_records(project, _neutral_paths(project))
    project.git("repack", "-adq")
    project.git("prune")
    require_no_local_path(project.git("cat-file", "--batch-all-objects", "--batch"))
    project.git("bundle", "create", "-q", bundle, *_REFS)

    packs = project.root / ".git" / "objects" / "pack"
    kept = set()
    for keep in packs.glob("*.keep"):
        listed = project.git("verify-pack", "-v", keep.with_suffix(".idx"))
        kept.update(re.findall(r"^[0-9a-f]{40}", listed, re.MULTILINE))
    if kept:
        digest = project.git("pack-objects", "-q", packs / "kept", stdin="\n".join(sorted(kept))).strip()
        shutil.copyfile(packs / f"kept-{digest}.pack", bundle.with_suffix(".pack"))


def restore_objects(project, bundle):
    project.git("init", "-q")
    project.git("fetch", "-q", "--update-head-ok", bundle, "refs/*:refs/*")
    if bundle.with_suffix(".pack").exists():
        pack = project.root / ".git" / "objects" / "pack" / "pack-kept.pack"
        shutil.copyfile(bundle.with_suffix(".pack"), pack)
        project.git("index-pack", "--keep", pack)
    _replace_in_local_records(project, _real_paths(project))


def require_no_local_path(text):
    for path in (Path.home().parent, tempfile.gettempdir(), sys.prefix, Path(__file__).parents[2]):
        assert f"{path}/" not in text, f"{path} would be frozen"


def restore(name, project, folder):
    """Fills an empty folder, HOME and the provider's sessions. Returns what `shown` gave back then."""
    stored = json.loads(_replaced((folder / f"{name}.json").read_text(), _real_paths(project)))
    restore_objects(project, folder / f"{name}.bundle")
    if "files" in stored:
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
    """Where RoleMux puts this repository's worktrees."""
    digest = hashlib.sha256(os.fsencode(project.root / ".git")).hexdigest()[:6]
    return Path.home() / ".rolemux" / "worktrees" / f"{project.root.name}-{digest}"


def _replace_in_local_records(project, replacements):
    """A local record names its checkout and its worktree by their paths."""
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/rolemux-local").split():
        record = project.git("show", f"{ref}:local.json")
        if record == _replaced(record, replacements):
            continue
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


def _real_paths(project):
    return {neutral: path for path, neutral in _neutral_paths(project).items()}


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
