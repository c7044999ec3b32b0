"""Reviewing a gate on a draft pull request: publish, sync and close."""
