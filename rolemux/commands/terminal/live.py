"""The terminal while a task works."""

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from rolemux.commands.terminal.working import WorkspaceAction, working
from rolemux.engine.standing import live_progress
from rolemux.outcome import Outcome
from rolemux.tasks.ids import root_id, unit_name
from rolemux.tasks.standing import Standing
from rolemux.text import duration, one_line


def with_live_terminal(action: WorkspaceAction) -> Outcome[Standing]:
    with working() as workspace:
        seen: list[str] = []
        spinner, console = Spinner("dots"), Console(highlight=False)

        def board() -> Table:
            table = Table.grid(padding=(0, 2))
            for _ in range(5):
                table.add_column(no_wrap=True, overflow="ellipsis")
            if not seen:
                return table
            family = workspace.family(root_id(seen[0]))
            for row in live_progress(workspace, family, family.root.id):
                who = f"{unit_name(row.task_id)} {row.role.replace('_', '-')}".strip()
                model, elapsed = one_line(row.model or "", 28), duration(row.elapsed_seconds)
                doing = one_line(row.last_activity, max(console.width - len(who + model) - 20, 10))
                table.add_row(
                    spinner, Text(who, "bold"), Text(model, "cyan"), Text(elapsed), Text(doing, "dim")
                )
            return table

        def announce(task_id: str, line: str) -> None:
            seen[:] = [task_id]
            console.print(
                Text.assemble((f"{task_id}  ", "dim"), one_line(line, 200)), no_wrap=True, overflow="ellipsis"
            )

        workspace.announce = announce
        with Live(get_renderable=board, console=console, transient=True, refresh_per_second=6):
            return action(workspace)
