"""`mcp`."""

import os
from pathlib import Path

import click


@click.command("mcp")
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="PATH",
    help="The checkout to work in; by default the current folder.",
)
@click.option(
    "--wait",
    type=click.FloatRange(0, 3600),
    default=45,
    show_default=True,
    metavar="S",
    help="How long a call waits for a model. Keep it under the host's timeout.",
)
def mcp_command(repo: Path | None, wait: float) -> int:
    """Serve the workflow to an MCP host over stdio."""
    from rolemux.hosts.mcp_server import WorkflowServer

    if repo:
        os.chdir(repo)
    WorkflowServer(wait).run()
    return 0
