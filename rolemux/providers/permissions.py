"""What a turn's tools may read, write and run. Every provider asks here before a tool call.

A hook asks from a process of its own, so permissions reach it in a file, and refusals come back in another.
"""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rolemux.providers.protocol import Events, Failed, Refused, Reply, ToolResult, Turn
from rolemux.sandbox import files
from rolemux.sandbox.forbidden import Forbidden, matches
from rolemux.sandbox.policy import Policy, Sandbox
from rolemux.sandbox.shell import Shell
from rolemux.tasks.scope import Scope, root_of

_FORBIDDEN = "A deny rule of the user or the project forbids"
_NO_TOOLS = "This turn has no tools."
_REFUSALS = "refusals.jsonl"
_PATCHED_PATH = re.compile(r"^\s*\*\*\* *(?:(?:Add|Update|Delete) File|Move to):(.*)$", re.MULTILINE)


class Permissions(Struct, frozen=True):
    """Each `refusal_…` gives the reason to tell the model, or None to allow."""

    root: str
    scratch: str
    """Readable too: a diff too large for the prompt lies there."""
    policy: Policy | None = None
    """What the file tools obey. Without one, the turn has no tools."""
    shell: Shell | None = None
    """Without one, no command runs."""
    copies: str = ""
    """The folder in which a file is kept before it is replaced."""

    @classmethod
    def of(cls, turn: Turn) -> Self:
        root, scratch, provider = turn.root, turn.scratch, turn.profile.provider
        if turn.tools == ():
            return cls(str(root), str(scratch))
        sandbox = turn.sandbox or Sandbox(kind="off")
        sandbox = replace(sandbox, hidden=(*sandbox.hidden, *turn.hidden))
        scope = turn.write_scope
        shell = Shell.of(sandbox, root, scope, scratch, provider=provider, generators=turn.generators)
        policy = shell.policy
        if turn.copies and scope:
            (scratch / "reader").mkdir(exist_ok=True)
            shell = Shell.of(sandbox, root, None, scratch / "reader", provider=provider)
        return cls(str(root), str(scratch), policy, shell if turn.sandbox else None, str(turn.copies or ""))

    @classmethod
    def of_hook(cls) -> Self:
        """In the process that `hook_command` starts."""
        return msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=cls)

    def hook_command(self, module: str, folder: Path) -> str:
        """A command line that runs `module` with these permissions, which are saved in `folder`."""
        saved = folder / "permissions.json"
        saved.write_bytes(msgspec.json.encode(self))
        # In a worktree of RoleMux's own repository, Python would load the task's version of `module`.
        words = ["/usr/bin/env", "ROLEMUX_WORKTREE=", sys.executable, "-P", "-m", module, str(saved)]
        # Neither the import path nor a relative PYTHONPATH may reach the repository's files.
        return "cd / && " + shlex.join(words)

    @property
    def has_tools(self) -> bool:
        return self.policy is not None

    @property
    def scope(self) -> Scope | None:
        """What the file tools may change."""
        return self.policy.scope if self.policy else None

    @property
    def confinement(self) -> Policy | None:
        """The policy of commands. None unless they run inside a sandbox."""
        return self.shell.policy if self.shell and self.shell.policy.sandbox.confines else None

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps the private folders of the turn's policies. Every tool call happens inside it."""
        with ExitStack() as stack:
            if self.shell:
                stack.enter_context(self.shell.opened())
            if self.policy and not (self.shell and self.shell.policy == self.policy):
                stack.enter_context(Shell(self.policy).opened())
            yield

    def forbidding(self, more: Forbidden) -> Self:
        """These permissions with further deny rules. The turn's first tool call settles the rules."""
        assert self.policy
        policy, shell = replace(self.policy, forbidden=self.policy.forbidden + more), self.shell
        if shell:
            shell = replace(shell, policy=replace(shell.policy, forbidden=shell.policy.forbidden + more))
        return replace(self, policy=policy, shell=shell)

    def line_for(self, command: str) -> str:
        """What to run in place of a command that was allowed."""
        assert self.shell
        return self.shell.line_for(command)

    def is_temporary(self, path: str | Path) -> bool:
        return self.policy is not None and self.real_path(path).is_relative_to(self.policy.temporary)

    def real_path(self, path: str | Path) -> Path:
        return Path(os.path.realpath(os.path.join(self.root, os.path.expanduser(path))))

    def refusal_to_read(self, paths: list[str]) -> str | None:
        if self.policy is None:
            return _NO_TOOLS
        for path in paths:
            real = self.real_path(path)
            is_own = real.is_relative_to(self.root) or real.is_relative_to(self.real_path(self.scratch))
            if not (is_own or self.shell):
                return f"{path} is outside the repository."
            if refusal := files.refusal_to_read(self.policy, path):
                return refusal
        return None

    def refusal_to_list(self, folder: str, pattern: str = "") -> str | None:
        """For a vendor's tool that finds the names below `folder` which match `pattern`."""
        if ".." in pattern or re.search("[{,][/~]", pattern):
            return "A pattern must stay inside the folder that is searched."
        return self.refusal_to_read([folder, os.path.join(folder, root_of(pattern))])

    def refusal_to_search(self, folder: str) -> str | None:
        """For a vendor's tool that reads every file below `folder`, without asking about each."""
        if self.policy is None:
            return _NO_TOOLS
        if self.shell:
            return "Search with the shell."
        # Such tools pass over a git directory only until the model gives them a pattern for it.
        settings = self.real_path(folder) / ".git/config"
        if settings.is_file() and self.refusal_to_read([str(settings)]):
            return f"{folder or 'The root'} holds a hidden file in .git. Search a folder below it."
        return self.refusal_to_read([folder]) or files.refusal_to_search(self.policy, folder or self.root)

    def prepare_write(self, paths: list[str]) -> str | None:
        """Returns the refusal of a write, a move or a deletion, or else keeps the copies that are due."""
        if self.policy is None:
            return _NO_TOOLS
        if not paths:
            return "This edit names no file."
        for path in paths:
            if refusal := files.refusal_to_write(self.policy, path):
                return refusal
        for path in paths:
            try:
                self._keep_copy(self.real_path(path))
            except OSError as error:
                return f"No copy of {path} could be kept, so it stays as it is: {error}"
        return None

    def refusal_to_unlink(self, link: Path) -> str | None:
        """For moving or deleting a symbolic link itself, wherever it leads. Its folder is a real path."""
        name, policy = os.path.relpath(link, self.root), self.policy
        if not (policy and policy.scope and policy.scope.covers(name)):
            return f"{name} is outside the scope."
        if matches(policy.forbidden.writes + policy.forbidden.reads, link):
            return f"{_FORBIDDEN} changing {name}."
        return None

    def _keep_copy(self, file: Path) -> None:
        """Only the first copy of a file is kept, since a later one would hold the model's own text."""
        if not self.copies or not file.is_file() or self.is_temporary(file):
            return
        copy = Path(self.copies, file.relative_to(self.root))
        if not copy.exists():
            Path(self.copies).mkdir(mode=0o700, parents=True, exist_ok=True)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy)

    def refusal_to_run(self, command: str) -> str | None:
        if self.shell is None:
            return "This turn has no shell. Use the file tools."
        if rule := self.shell.policy.forbidden.rule_against(command):
            return f"{_FORBIDDEN} `{rule}`."
        return None

    def note_refusal(self, what: object, reason: str | None) -> None:
        """Records a refusal for `with_refusals`. A call that was allowed has no `reason`."""
        if reason:
            # The call is refused all the same.
            with suppress(OSError), Path(self.scratch, _REFUSALS).open("ab", buffering=0) as file:
                file.write(json.dumps([str(what), reason]).encode() + b"\n")


def with_refusals(scratch: Path, events: Events) -> Events:
    """Adds each refusal to a turn's events, before the result that tells the model of it."""
    file, told = scratch / _REFUSALS, 0
    file.unlink(missing_ok=True)

    def news() -> Iterator[Refused]:
        nonlocal told
        lines = file.read_bytes().split(b"\n")[told:-1] if file.exists() else []
        told += len(lines)
        return (Refused(*json.loads(line)) for line in lines)

    with closing(events):
        for event in events:
            if isinstance(event, ToolResult | Reply | Failed):
                yield from news()
            yield event
    yield from news()


def patched_paths(patch: str) -> list[str]:
    """The files that a patch names, in the format of OpenAI's models, which Codex and Copilot apply."""
    return [path.strip() for path in _PATCHED_PATH.findall(patch)]
