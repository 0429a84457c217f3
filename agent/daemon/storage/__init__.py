"""What the live agent keeps on disk: its state, and the recording."""
