"""Flags scored against labels."""
