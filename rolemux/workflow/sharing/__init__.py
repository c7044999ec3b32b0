"""How a task leaves its checkout: to a remote, into another working tree, and into a commit."""
