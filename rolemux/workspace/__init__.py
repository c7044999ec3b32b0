"""One clone as a command sees it: its tasks, their locks, and what it keeps beside their records."""
