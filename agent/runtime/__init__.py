"""What a long-running command needs from its process."""
