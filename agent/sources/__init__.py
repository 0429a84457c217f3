"""Where samples come from: this host, files and Prometheus."""
