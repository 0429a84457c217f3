# For watching one series, such as a request rate, a latency or a temperature: an incident opens when the
# series does what it has not done for weeks. Not for whole hosts, where some record always falls.
# Tuned on the Numenta Anomaly Benchmark; see docs/single-series.md.

learning:
  warmup: 1d  # Until a whole day has been seen, every morning is a record.

rules:
  record:
    enabled: true
    verdict_weight: 1
    sustain: 0s   # One sample is enough.
    margin: 0.05  # Raise it for fewer incidents.

verdict:
  surprise_weight: 0  # Records are the only evidence.
  hold: 1h            # Records that fall within an hour of each other are one incident.
