"""A snapshot as metrics, as the status document, and as text."""
