"""Roles in conversation: ask and chat."""
