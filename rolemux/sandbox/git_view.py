"""What a command sees of git: the history and the person's identity, but no credential and no other task."""

import os
import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from rolemux.gitstore import survey
from rolemux.process.worktree_mark import linked_git_dir
from rolemux.sandbox import keys
from rolemux.sandbox.policy import HIDDEN, READ, WRITE, Policy, Rule, entries_of, real, rule_for, short_name
from rolemux.sandbox.view import View

# Any other folder in a git directory is some tool's own, such as RoleMux's transcripts or git-crypt's keys.
_GITS_FOLDERS = ("objects", "refs", "reftable", "logs", "info", "modules", "lfs", "branches")
_HARMLESS = re.compile(
    r"user\.(name|email)|(author|committer|init|safe|diff|merge|filter|status|log|pull|rebase|feature)\..*"
    r"|core\.(autocrlf|eol|safecrlf|whitespace|quotepath|ignorecase|precomposeunicode|symlinks|abbrev"
    r"|filemode|longpaths)|url\..*\.insteadof|protocol\..*"
)
_NAMING_A_FILE = ("core.excludesfile", "core.attributesfile", "http.sslcainfo")
_CREDENTIAL = re.compile(r"credential\..*|.*\.(extraheader|\w*token|\w*pass(word)?|\w*secret|api-?key)")
_OF_ONE_FOLDER = ("core.worktree", "core.bare", "include.path", "extensions.worktreeconfig", "core.fsmonitor")
_WRAPPER = """#!/bin/sh
top=$(pwd -P)
while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=${{top%/*}}; done
case " $* " in *" init "* | *" clone "* | *" --git-dir"*) top= ;; esac
if [ "$1" = -C ] && [ -n "$top" ]; then cd "$2" && shift 2 && exec "$0" "$@"; fi
if [ "$top" = {root} ] && [ -z "$GIT_DIR" ]; then export GIT_DIR={git_dir}; fi
exec {git} "$@"
"""


class GitView:
    def __init__(self, policy: Policy, view: View) -> None:
        self._policy, self._view, self._root = policy, view, Path(policy.root)
        self.own, self.common = survey.git_folders(self._root)
        self._settings = survey.configuration(self._root)
        self._has_mounts = policy.sandbox.kind == "bubblewrap"
        self._is_a_hook = policy.kind == "hook"

    def show(self) -> None:
        view = self._view
        for link in (self._root / ".git", *survey.submodule_links(self._root)):
            if os.path.exists(link) and real(link) == link:
                view.pin(link)
                view.rules[link] = READ
        shown = (*_GITS_FOLDERS, "hooks") if self._is_a_hook else _GITS_FOLDERS
        others = [linked_git_dir(Path(tree)) for tree in self._policy.sandbox.shown]
        for folder in dict.fromkeys([self.common, self.own, *filter(None, others)]):
            view.rules[folder] = READ
            for entry in entries_of(folder):
                is_a_tools = entry.is_dir() and entry.name not in shown
                if not entry.is_symlink() and (is_a_tools or keys.is_secret_file_name(entry.name)):
                    view.rules[Path(entry.path)] = HIDDEN
        with suppress(OSError):
            for line in os.fsdecode((self.common / "objects/info/alternates").read_bytes()).splitlines():
                view.show_tool(self.common / "objects" / line)
        for _, key, value in self._settings:
            path = self._root / os.path.expanduser(value)
            if self._is_needed_path(key) and not path.is_relative_to(self._root):
                view.show_tool(path)

    def _is_needed_path(self, key: str) -> bool:
        return key in _NAMING_A_FILE or (self._is_a_hook and key == "core.hookspath")

    def hide_credentials(self) -> bool:
        """Returns whether git has lost a file that it cannot work without."""
        files = {file for file, key, value in self._settings if _is_credential(key, value)}
        files |= {file for file in _submodule_settings(self.common) if keys.holds_secret(_text(file))}
        has_lost_one = False
        for file in map(real, files):
            if self._has_mounts:
                copy = self._policy.commands / f"git-{short_name(file)}"
                copy.write_bytes(os.fsencode(self._without_credentials(file)))
                self._view.hide(file, Rule("read", str(copy)))
            else:
                self._view.hide(file)
                has_lost_one |= file.is_relative_to(self.common)
        for _, key, value in self._settings:
            if key == "user.signingkey":
                file = real(self._root / os.path.expanduser(value.removesuffix(".pub")))
                if keys.is_in_reach(file) and file != self._root:
                    self._view.hide(file)
        return has_lost_one

    def _without_credentials(self, file: Path) -> str:
        settings = [(key, value) for each, key, value in self._settings if real(each) == file]
        return _written(_keyless(settings)) if settings else keys.without_secrets(_text(file))

    def personal_settings(self) -> str:
        """The text of the private HOME's `.gitconfig`."""
        settings = []
        for file, key, value in self._settings:
            if real(file).is_relative_to(self.common):
                continue
            if self._is_needed_path(key):
                settings.append((key, os.path.expanduser(value)))
            elif _HARMLESS.fullmatch(key):
                settings.append((key, value))
        if not self._policy.rights.package_credentials:
            settings = _keyless(settings)
        # Even `git status` has LFS write a file, which it would do in the git directory.
        return _written([*settings, ("lfs.storage", str(self._policy.temporary / "git-lfs"))])

    def overrides(self) -> dict[str, str]:
        """The settings that must beat the repository's own."""
        if any(key.startswith("filter.git-crypt.") for _, key, _ in self._settings):  # Its key is hidden.
            return {"filter.git-crypt.required": "false", "filter.git-crypt.clean": ""}
        return {}

    def give_private_copy(self, is_writable: bool) -> None:
        """Points git at a copy of the git directory, which borrows the objects and is gone after the turn."""
        copy = Path(self._policy.folder, "git")
        if not copy.exists():
            self._copy_into(copy)
        self._view.rules[copy] = WRITE if is_writable else READ
        if self._has_mounts and (self._root / ".git").is_file():
            link = self._policy.commands / "git-link"
            link.write_bytes(os.fsencode(f"gitdir: {copy}\n"))
            self._view.rules[self._root / ".git"] = Rule("read", str(link))
        elif git := shutil.which("git"):
            # GIT_DIR alone would also capture the repositories that a test or a package manager makes.
            words = {"root": self._root, "git_dir": copy, "git": git}
            script = _WRAPPER.format(**{name: shlex.quote(str(word)) for name, word in words.items()})
            (self._policy.wrappers / "git").write_bytes(os.fsencode(script))
            (self._policy.wrappers / "git").chmod(0o755)

    def _copy_into(self, copy: Path) -> None:
        for name in ("objects/info", "refs", "hooks"):
            (copy / name).mkdir(parents=True)
        for hook in entries_of(self.common / "hooks") if self._is_a_hook else ():
            (copy / "hooks" / hook.name).symlink_to(hook.path)
        (copy / "objects/info/alternates").write_bytes(os.fsencode(self.common / "objects"))
        shared = ("refs/heads", "refs/tags", "refs/remotes", "reftable", "packed-refs", "shallow", "info")
        own = ("HEAD", "index", "info", *(each.name for each in self.own.glob("sharedindex.*")))
        for folder, names in ((self.common, shared), (self.own, own)):
            for name in names:
                with suppress(FileNotFoundError, shutil.Error):  # git may be packing its refs meanwhile.
                    if (folder / name).is_dir():
                        shutil.copytree(folder / name, copy / name, dirs_exist_ok=True)
                    else:
                        shutil.copy2(folder / name, copy / name)
        settings = [
            (key, value)
            for file, key, value in self._settings
            if real(file).is_relative_to(self.common) and key not in _OF_ONE_FOLDER
        ]
        text = _written([*_keyless(settings), ("core.worktree", str(self._root))])
        (copy / "config").write_bytes(os.fsencode(text))

    def skip_hidden_files(self) -> None:
        """`git diff` would die of a tracked file that is hidden, and print all that a hidden folder held."""
        rules, copy = self._view.rules, Path(self._policy.folder, "index")
        hidden = [path for path, rule in rules.items() if rule == HIDDEN and self._root in path.parents]
        hidden = [path for path in hidden if not path.is_relative_to(self.common)]
        index = self.own / "index"
        if rule_for(index, rules) == READ and survey.copy_index_skipping(self._root, index, hidden, copy):
            private = Path(self._policy.folder, "git")
            if private.exists():
                copy.replace(private / "index")
            elif self._has_mounts:
                rules[index] = Rule("read", str(copy))


def other_worktrees(common: Path, root: Path) -> list[Path]:
    """Every folder in which the repository is checked out, but for `root`."""
    found = [common.parent] if common.name == ".git" else []
    for entry in entries_of(common / "worktrees"):
        if link := _text(Path(entry.path, "gitdir")).strip():
            found.append(real(Path(entry.path, link)).parent)
    return [folder for folder in found if folder != root and folder.is_dir()]


def _submodule_settings(git_dir: Path) -> list[Path]:
    files = []
    pending = [git_dir / "modules"]
    while pending:
        folder = pending.pop()
        if (folder / "HEAD").is_file():
            files.append(folder / "config")
            pending.append(folder / "modules")
        else:
            pending += (
                Path(entry.path) for entry in entries_of(folder) if entry.is_dir(follow_symlinks=False)
            )
    return files


def _is_credential(key: str, value: str) -> bool:
    is_plain_helper = key.endswith(".helper") and re.fullmatch(r"[\w-]*", value)
    return keys.holds_secret(f"{key} {value}") or bool(_CREDENTIAL.fullmatch(key) and not is_plain_helper)


def _keyless(settings: list[tuple[str, str]]) -> list[tuple[str, str]]:
    kept = [(key, value) for key, value in settings if not _CREDENTIAL.fullmatch(key)]
    return [(keys.without_secrets(key), keys.without_secrets(value)) for key, value in kept]


def _written(settings: list[tuple[str, str]]) -> str:
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if dot else f"[{section}]")
        lines.append(f"\t{name} = {_quoted(value)}")
    return "".join(f"{line}\n" for line in lines)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _text(file: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""
