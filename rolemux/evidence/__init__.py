"""Finds out, by running them, whether a change's tests would have noticed its absence."""
