"""What roles are told: the texts, a turn's packet, the diff, and the repository's conventions."""
