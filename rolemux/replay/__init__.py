"""Replays the repository's past commits as tasks, to compare implementers."""
