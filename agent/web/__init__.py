"""A bounded HTTP server with TLS and passwords, the Prometheus formats, and the pages' files."""
