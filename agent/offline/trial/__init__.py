"""Replay a whole fleet, and tell what its people would have been told."""
