"""hostsigma: a streaming anomaly detector for Linux hosts."""

__version__ = "0.1.0"
