"""Decides which commands set a project up and test it. Nothing here opens a file or runs a command."""
