"""One module for each command, with its options, its act and its view."""
