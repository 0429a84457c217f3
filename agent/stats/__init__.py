"""Running statistics over blocks of rows."""
