"""One policy for what a command may touch, and how each platform enforces it."""
