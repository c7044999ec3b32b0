"""One operation from start to end: checks, review, the author's turn, and the record of each."""
