"""GitHub's issues, pull requests and reviews."""
