"""The draft pull request as a review surface."""
