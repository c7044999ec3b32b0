"""Where a task's files are, who is working on them, and how they stand."""
