"""The tools of a workflow role: everyone may look, and an implementer may change its scope and run checks."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from rolemux.providers.api.files import Files, ToolError
from rolemux.providers.api.shell import shell_of
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import Turn
from rolemux.providers.refusals import note_refusal
from rolemux.sandbox.forbidden import matches
from rolemux.text import marked

_MOST_MATCHES = 200
_LONGEST_LINE = 300
_LARGEST_SEARCHED_BYTES = 2_000_000


class Repository(Files):
    def __init__(self, turn: Turn) -> None:
        super().__init__(turn.root, veto_write=self._outside_scope, veto_read=self._denied)
        self._turn, self._permissions = turn, Permissions.of(turn)

    def tools(self) -> list[Callable[..., str]]:
        tools: list[Callable[..., str]] = [self.read_file, self.list_directory, self.search]
        if self._turn.write_scope:
            tools += [self.write_file, self.edit_file, self.move_file, self.delete_file]
        if self._permissions.shell:
            tools.append(shell_of(self._permissions, self._turn.stop))
        elif self._turn.write_scope and self._turn.commands:
            tools.append(self.run_check)
        return tools

    def _denied(self, real: Path) -> str | None:
        return "is hidden by a deny rule" if matches(self._permissions.forbidden.reads, real) else None

    def _outside_scope(self, real: Path) -> str | None:
        scope = self._turn.write_scope
        if matches(self._permissions.forbidden.writes, real):
            return "is protected by a deny rule"
        if scope and scope.covers(self.relative(real)):
            return None
        refusal = f"is outside your scope ({', '.join(scope.entries) if scope else 'read-only'})"
        note_refusal(self._turn.scratch, self.relative(real), f"{self.relative(real)} {refusal}")
        return refusal

    def search(self, text: str, path: str = ".") -> str:
        """Find the lines under `path` that hold `text`: plain text, not a pattern, in any case.

        Files that git ignores are left out.
        """
        if not text:
            raise ToolError("Give the text to look for.")
        if not (start := self.locate(path)).exists():
            raise ToolError(f"{path} does not exist.")
        found = list(islice(self._matches(text.casefold(), start), _MOST_MATCHES + 1))
        if len(found) > _MOST_MATCHES:
            found[-1] = f"[cut: only the first {_MOST_MATCHES} matches are shown; narrow the search]"
        return "\n".join(found) or "No match."

    def _matches(self, text: str, start: Path) -> Iterator[str]:
        from rolemux.gitstore.listing import unignored_files

        for file in unignored_files(self.root, start):
            if self._turn.stop.is_set():
                return
            if self._denied(file):
                continue
            try:
                data = file.read_bytes() if file.stat().st_size <= _LARGEST_SEARCHED_BYTES else b""
            except OSError:
                continue
            content = "" if b"\0" in data else marked(data)
            for number, line in enumerate(content.split("\n") if text in content.casefold() else (), 1):
                if text in line.casefold():
                    yield f"{self.relative(file)}:{number}: {line.strip()[:_LONGEST_LINE]}"

    def run_check(self, command: str) -> str:
        """Run one of the task's own commands, given exactly as the task has it. No other command runs."""
        turn = self._turn
        if command.strip() not in map(str.strip, turn.commands):
            refusal = "only these commands may run:\n" + "\n".join(turn.commands)
            note_refusal(turn.scratch, command, refusal)
            raise ToolError(f"Refused: {refusal}")
        from rolemux.process.shell import run_shell

        # The turn's own time limit applies, through `stop`.
        result = run_shell(command, cwd=self.root, timeout=0, stop=turn.stop, scratch=turn.scratch)
        return f"Exit code {result.exit_code}\n{result.output}"
