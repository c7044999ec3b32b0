"""The model and its rules. No I/O."""
