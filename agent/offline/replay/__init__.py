"""A replay as text, as CSV and as a page."""
