"""Reading from a Prometheus: its HTTP API, its replies, and queries for our features."""
