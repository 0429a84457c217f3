"""When things learn, and how what they learned is saved."""
