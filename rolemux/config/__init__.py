"""Settings, their files, and trust."""
