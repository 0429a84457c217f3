"""Samples and labels from files or a Prometheus, in time order."""
