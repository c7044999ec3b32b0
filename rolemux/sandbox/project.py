"""What a command sees of the person's own files in a project: the checkout, and what git does not track."""

import os
from functools import cached_property
from pathlib import Path

from rolemux.gitstore import survey
from rolemux.process.worktree_env import is_environment
from rolemux.process.worktree_mark import included, siblings
from rolemux.sandbox import keys
from rolemux.sandbox.policy import HIDDEN, Policy, Rule, entries_of, real
from rolemux.sandbox.view import MOST_RULES, View, fewer


class Project:
    def __init__(self, policy: Policy, view: View, *, is_repository: bool) -> None:
        self._policy, self._view, self._is_repository = policy, view, is_repository
        self._root = Path(policy.root)
        self.checkout = real(policy.checkout or policy.root)

    @cached_property
    def ignored(self) -> list[Path]:
        return survey.ignored_entries(self._root) if self._is_repository else []

    def environments(self) -> list[Path]:
        """The person's Python environments in the project, of which the tree's are copies."""
        names = {path.relative_to(self._root) for path in self.ignored}
        names |= {Path(entry.name) for entry in entries_of(self.checkout) if entry.is_dir()}
        return [self.checkout / name for name in sorted(names) if is_environment(self.checkout / name)]

    def readable(self) -> list[Path]:
        """The paths of `readable`. Of a task's commands, only a check gets a secret in the checkout."""
        paths = []
        for path in (self.checkout / os.path.expanduser(each) for each in self._policy.sandbox.readable):
            if self._is_in_checkout(path) and self._is_written_by_the_task(path):
                continue
            is_secret = self._is_in_checkout(path) and keys.is_secret_file_name(path.name)
            if self._policy.rights.secret_files or not is_secret:
                paths.append(path)
        return paths

    def _is_in_checkout(self, path: Path) -> bool:
        return bool(self._policy.checkout) and self.checkout in Path(os.path.normpath(path)).parents

    def _is_written_by_the_task(self, path: Path) -> bool:
        """A task's change reaches the checkout unless git ignores it, and may bring a link to anywhere."""
        return not survey.would_ignore(self.checkout, [os.path.relpath(path, self.checkout)])

    def bring_granted(self) -> None:
        """Gives the tree a link to each ignored path of the checkout that `readable` names."""
        for path in filter(self._is_in_checkout, self.readable()):
            name = os.path.relpath(path, self.checkout)
            link = self._root / name
            if os.path.lexists(link) or not os.path.exists(path) or real(link) != link:
                continue
            if survey.would_ignore(self._root, [name]):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)
            elif path.is_dir() and survey.would_ignore(self._root, [f"{name}/"]):  # That matches no link.
                link.mkdir(parents=True)
                for entry in entries_of(path):
                    (link / entry.name).symlink_to(entry.path)

    def lead_checkout_to_tree(self) -> None:
        """Whatever still names the checkout, such as an editable install, then gets the task's files."""
        view, checkout = self._view, self.checkout
        if checkout == self._root or view.home.is_relative_to(checkout):
            return
        view.rules[checkout] = HIDDEN
        for environment in self.environments():
            twin = self._root / environment.relative_to(checkout)
            if real(environment) == environment and (twin.is_symlink() or not twin.exists()):
                view.show_tool(environment)  # Or the next Python on the PATH would run in its place.
        if self._policy.sandbox.kind == "bubblewrap":
            taken = {path.relative_to(checkout).parts[0] for path in view.rules if checkout in path.parents}
            for entry in entries_of(self._root)[:MOST_RULES]:
                if entry.name not in taken and entry.name != ".git":
                    view.rules[checkout / entry.name] = Rule("link", entry.path)

    def hide_secrets(self, skipped: set[Path], granted: set[Path]) -> list[Path]:
        """Hides the secrets that git does not track, outside `skipped`. Returns those that stay in view."""
        policy = self._policy
        own = keys.secret_files(self._persons_files(), skipped)
        others = [
            tree / path.relative_to(self._root) for path in own for tree in map(real, policy.sandbox.shown)
        ]
        for folder in siblings(self._root):
            others += [folder / ".git"]
            others += [Path(each.path) for each in entries_of(folder) if keys.is_secret_file_name(each.name)]
        if policy.checkout and policy.rights.secret_files:
            shown, hidden = own, others
        else:
            shown, hidden = [], own + others
        blank = policy.commands / "blank"
        blank.touch()
        for path in fewer([real(path) for path in hidden if os.path.exists(path) and _is_its_own(path)]):
            if path not in granted:
                # A loader of `.env` files does without an empty one, but dies of one that it cannot open.
                self._view.hide(path, Rule("read", str(blank)) if path.is_file() else HIDDEN)
        shown += [path for path in granted if keys.is_secret_file_name(path.name)]
        return [path for path in shown if path.is_file() and self._view.is_shown(real(path))]

    def _persons_files(self) -> list[Path]:
        """The files and folders in the root that git does not track, and that no task has made."""
        root = self._root
        if self._policy.checkout:
            copies = [
                path for path in self.ignored if os.path.lexists(self.checkout / path.relative_to(root))
            ]
            return list(dict.fromkeys([*copies, *(root / name for name in included(root))]))
        if self._is_repository:
            return [*self.ignored, *survey.untracked_files(root)]
        return [Path(entry.path) for entry in entries_of(root) if self._view.is_shown(Path(entry.path))]


def _is_its_own(path: Path) -> bool:
    """A link named as a secret stands for the file that it leads to, but never for a whole folder."""
    return not path.is_symlink() or path.is_file()
