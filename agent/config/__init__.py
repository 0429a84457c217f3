"""The YAML config: reading it into settings, and writing settings back."""
