"""An incident, its life, and how it reads."""
