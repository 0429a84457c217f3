"""Thresholds chosen from labels or from a budget of pages."""
