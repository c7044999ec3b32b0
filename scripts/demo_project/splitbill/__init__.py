"""Splits a bill between people, to the cent."""
