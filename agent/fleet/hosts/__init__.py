"""Each host's own verdict, by the same pipeline as an agent's."""
