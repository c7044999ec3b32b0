"""Children, pipes, locks and daemons: the calls that depend on the platform."""
