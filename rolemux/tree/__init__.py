"""Where a task's files are: its worktree, the mirror in the checkout, and landing."""
