"""What the commands share: options, printing, and the dialogue on a terminal."""
