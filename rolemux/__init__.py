"""RoleMux gives each role in a coding task its own model, and keeps the record in git."""

__version__ = "0.3.0"
