"""The samples around an incident: which are kept whole, which are merged, and what they show."""
