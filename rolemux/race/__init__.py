"""A race: several implementers try one task, and the task takes over the winner's change."""
