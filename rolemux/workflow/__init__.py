"""Runs operations: lock, snapshot, call a role, run checks, record."""
