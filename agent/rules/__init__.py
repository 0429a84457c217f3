"""The detection rules, one to a file."""
