"""For tests that are not about the sandbox, and whose checks may look at HOME or the checkout."""

from msgspec.structs import replace

from rolemux.sandbox.shell import run_confined


def run_unconfined(sandbox, kind, command, **where):
    """Stands in for `run_confined`. Hooks and repros depend on what the sandbox shows, so they keep it."""
    if kind not in ("hook", "reader"):
        sandbox = replace(sandbox, kind="off")
    return run_confined(sandbox, kind, command, **where)
