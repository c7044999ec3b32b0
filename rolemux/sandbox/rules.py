"""Every rule for one command. The person's places are blanked, and then what the work needs is shown."""

import json
import os
import pwd
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from rolemux.config.disk import checkout_root, home_folder, replace_text
from rolemux.gitstore import survey
from rolemux.process.locks import FileLock
from rolemux.process.worktree_mark import siblings
from rolemux.sandbox import keys, seatbelt, tool_settings
from rolemux.sandbox.forbidden import existing_matches
from rolemux.sandbox.git_view import GitView, other_worktrees
from rolemux.sandbox.home import MANIFESTS, Home
from rolemux.sandbox.layout import Layout
from rolemux.sandbox.openings import saved_openings
from rolemux.sandbox.policy import (
    EMPTY,
    READ,
    WRITE,
    Policy,
    Rule,
    Rules,
    entries_of,
    real,
    rule_for,
)
from rolemux.sandbox.project import Project
from rolemux.sandbox.toolchains import show_toolchains
from rolemux.sandbox.variables import confined_env
from rolemux.sandbox.vendor_rules import checkouts_of
from rolemux.sandbox.view import MOST_RULES, View, fewer
from rolemux.tasks.scope import Scope

# People's own files: their homes, and the disks that they attach. WSL has Windows' drives in /mnt.
_PERSONAL = ("/home", "/Users", "/root", "/mnt", "/media", "/Volumes")
# Other programs' sockets and files. On Linux a command gets blank folders that it can write.
_SHARED = ("/tmp", "/var/tmp", "/run", "/dev/shm")


class Survey(Struct, frozen=True, kw_only=True):
    """Made before the turn's first command. Files that its commands make later thus stay theirs to change."""

    rules: list[tuple[Path, Rule]]
    variables: dict[str, str] = {}
    overlaid: bool = False
    dependencies: list[Path] = []
    """The folders of installed dependencies that the commands cannot change."""
    secret_files: list[Path] = []
    """Those that the commands may read."""
    git_dir: Path | None = None
    busy_ports: list[int] = []


def survey_file(policy: Policy) -> Path:
    return Path(policy.folder, "survey.json")


def surveyed(policy: Policy) -> Survey:
    with FileLock(Path(policy.folder, "survey.lock")):
        with suppress(FileNotFoundError):
            return _read_survey(survey_file(policy).read_bytes())
        found = _Surveyor(policy).survey()
        replace_text(survey_file(policy), json.dumps(msgspec.to_builtins(found, enc_hook=str)), durable=False)
        return found


@lru_cache(maxsize=16)
def _read_survey(data: bytes) -> Survey:
    return msgspec.convert(json.loads(data), Survey, dec_hook=lambda kind, text: kind(text))


def rules_now(policy: Policy, found: Survey) -> Rules:
    """The survey's rules, and those for what has appeared since."""
    view = View(dict(found.rules))
    view.rules |= dict.fromkeys(_made_by_others(policy, view.rules), READ)
    for program in entries_of(policy.programs):
        view.show(Path(program.path))
    for tree in other_worktrees(found.git_dir, Path(policy.root)) if found.git_dir else ():
        if tree not in view.rules and str(tree) not in policy.sandbox.shown:
            view.hide(tree)
    opened = [policy.commands, *(real(Path(policy.root, each)) for each in _writable(policy))]
    for socket in keys.sockets():
        if view.is_shown(socket) and socket.is_socket() and not any(map(socket.is_relative_to, opened)):
            view.hide(_cover_of(socket, view.rules))
    # Mounts follow links, so a path in the tree that has become one would open wherever it leads.
    return {
        path: rule
        for path, rule in view.rules.items()
        if rule not in (READ, WRITE) or not path.is_relative_to(policy.root) or real(path) == path
    }


def _cover_of(socket: Path, rules: Rules) -> Path:
    """Its folder, if that holds only sockets: the command cannot start if what it hides has just gone."""
    with suppress(OSError):
        is_read_only = rule_for(socket.parent, rules) == READ
        if is_read_only and all(each.is_socket() for each in socket.parent.iterdir()):
            return socket.parent
    return socket


class _Surveyor:
    """Builds one survey. Each step may overrule the one before it."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._root, self._view = policy, Path(policy.root), View()
        self._home = Home(policy, self._view)
        self._git = GitView(policy, self._view) if os.path.exists(self._root / ".git") else None
        self._project = Project(policy, self._view, is_repository=self._git is not None)
        self._settings = tool_settings.harmless_settings(self._project.checkout, policy.forbidden.reads)

    def survey(self) -> Survey:
        policy, view, git, project = self._policy, self._view, self._git, self._project
        others = other_worktrees(git.common, self._root) if git else [checkout_root(self._root) or self._root]
        _blank(policy, view, self._home, [project.checkout, *others])
        blanked = list(view.rules)

        project.bring_granted()
        layout = Layout(policy, project.ignored)
        writes = layout.rules()
        self._show_the_work(writes)
        toolchains = self._show_tools()
        granted = _show_granted(policy, view, project)
        project.lead_checkout_to_tree()

        view.hide_second_mounts([*blanked, self._root])
        secret_files = project.hide_secrets(layout.dependencies | layout.outputs, granted)
        self._hide_logins(granted)
        _apply_denials(policy, view, {*layout.dependencies, *((git.own, git.common) if git else ())})
        needs_git_copy = git.hide_credentials() if git else False

        dependencies = [path for path in layout.dependencies if rule_for(path, view.rules) == READ]
        variables = {}
        if policy.sandbox.confines:  # Otherwise only file tools ask.
            variables = self._prepare_for_commands(toolchains, granted, needs_git_copy)
        return Survey(
            rules=list(view.rules.items()),
            variables=variables,
            overlaid=policy.scope is None and writes == {self._root: WRITE},
            dependencies=dependencies,
            secret_files=secret_files,
            git_dir=git.common if git else None,
            busy_ports=seatbelt.listening_ports() if policy.sandbox.kind == "seatbelt" else [],
        )

    def _show_the_work(self, writes: Rules) -> None:
        policy, view = self._policy, self._view
        # The root may be HOME, or hold other worktrees.
        blank_inside = [path for path in view.rules if self._root in path.parents]
        for path, rule in writes.items():
            if not any(map(path.is_relative_to, blank_inside)):
                view.rules[path] = rule
        for path in blank_inside:
            view.pin(path)
        view.rules |= {policy.temporary: WRITE, policy.commands: READ}
        for path in filter(Path.exists, map(real, (policy.scratch, *policy.sandbox.shown))):
            view.rules[path] = READ
        if self._git:
            self._git.show()
        for folder, link in siblings(self._root).items():
            view.show_tool(folder)
            view.rules[real(link.parent) / link.name] = Rule("link", os.path.realpath(link))

    def _show_tools(self) -> dict[str, Path]:
        project = self._project
        for path in (*tool_settings.paths_named_in(self._settings), Path("/etc/resolv.conf")):
            self._view.show_tool(path)
        return show_toolchains(self._view, [self._root, project.checkout], project.environments())

    def _hide_logins(self, granted: set[Path]) -> None:
        """Also within a folder that was granted, unless the person has named the very path."""
        for path in (*keys.login_paths(), real(home_folder()), Path(self._policy.folder).parent):
            if path not in granted and path != self._root and os.path.exists(path):
                self._view.hide(path)

    def _prepare_for_commands(
        self, toolchains: dict[str, Path], granted: set[Path], needs_git_copy: bool
    ) -> dict[str, str]:
        """Fills the private HOME and git directory. Returns the commands' variables."""
        policy, view, git, home = self._policy, self._view, self._git, self._home
        settings, manifests, git_settings = dict(self._settings), set(), {}
        if git:
            settings[".gitconfig"] = git.personal_settings()
            manifests, git_settings = survey.names_among(self._root, MANIFESTS), git.overrides()
            if policy.rights.private_git or needs_git_copy:
                git.give_private_copy(is_writable=policy.rights.private_git)
            git.skip_hidden_files()
        shown = dict(toolchains)
        if not home.is_mounted:
            shown |= {str(path.relative_to(view.home)): path for path in granted if view.home in path.parents}
        home.fill(shown, settings, manifests)
        view.drop_needless_rules()
        variables = confined_env(policy, home, saved_openings(policy), git_settings)
        if policy.sandbox.kind == "seatbelt":
            return variables | seatbelt.redirect_tools(policy, variables)
        view.pin_in_stand_ins()
        return variables


def _blank(policy: Policy, view: View, home: Home, checkouts: list[Path]) -> None:
    """Takes out of the view every place that may hold something of the person's."""
    root = Path(policy.root)
    personal: list[str | Path] = [*_PERSONAL, *checkouts]
    with suppress(KeyError):  # HOME need not be the account's own folder.
        account = Path(pwd.getpwuid(os.getuid()).pw_dir)
        if not account.is_relative_to("/usr") and len(account.parts) > 2:  # A daemon's may be /usr/sbin.
            personal.append(account)
    for folder in map(real, (*_SHARED, os.environ.get("TMPDIR") or "/tmp")):
        if folder.is_dir() and view.is_shown(folder) and folder != folder.parent:
            view.rules[folder] = EMPTY
    if policy.sandbox.kind == "bubblewrap":
        view.rules[real("/tmp")] = Rule("write", str(policy.temporary))
    home.blank()
    for folder in map(real, personal):
        if folder not in (root, folder.parent) and entries_of(folder):
            view.hide(folder)


def _writable(policy: Policy) -> list[str]:
    return [os.path.expanduser(each) for each in policy.sandbox.writable]


def _show_granted(policy: Policy, view: View, project: Project) -> set[Path]:
    """Shows `readable` and `writable`. Returns the paths that they name."""
    granted = set()
    for path in project.readable():
        view.show(path)
        granted.add(real(path))
    for entry in _writable(policy):
        is_inside = not os.path.isabs(entry) and not os.path.normpath(entry).startswith("..")
        path = Path(policy.root if is_inside else project.checkout, entry)
        # In a task's tree, a model may have put a link in its place.
        if not (is_inside and policy.checkout) or real(path).is_relative_to(policy.root):
            view.show(path, WRITE)
            granted.add(real(path))
    return granted


def _apply_denials(policy: Policy, view: View, skipped: set[Path]) -> None:
    root, rules = Path(policy.root), view.rules
    searched = [each for each in checkouts_of(root) if each == root or view.is_shown(each)]
    for path in fewer(existing_matches(policy.forbidden.writes, searched, skipped)):
        rules |= {each: READ for each, rule in rules.items() if path in each.parents and rule == WRITE}
        if rule_for(path, rules) == WRITE:
            view.pin(path)
            rules[path] = READ
    for path in fewer(existing_matches(policy.forbidden.reads, searched, skipped)):
        # A rule that covers the whole tree, such as one for all of HOME, leaves what the work needs.
        if not root.is_relative_to(path):
            for below in [each for each in rules if path in each.parents]:
                if not any(map(below.is_relative_to, (policy.folder, policy.scratch))):
                    del rules[below]
        view.hide(path)


def _made_by_others(policy: Policy, rules: Rules) -> list[Path]:
    """The files that other units have made meanwhile in a tree that they share."""
    if not (policy.scope and policy.sandbox.others):
        return []
    root, others = Path(policy.root), Scope(policy.sandbox.others)
    starts = [root / start for start in others.roots]
    folders = [path for path, rule in rules.items() if rule == WRITE and path.is_relative_to(root)]
    entries = [path for folder in filter(Path.is_dir, folders) for path in folder.iterdir()]
    theirs = [
        path
        for path in {*entries, *starts} - set(rules)
        if others.covers(name := str(path.relative_to(root))) and not policy.scope.covers(name)
    ]
    return [path for path in theirs if rule_for(path, rules) == WRITE and real(path) == path][:MOST_RULES]
