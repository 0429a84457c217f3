"""How surprising each sample is to this host.

Each view gives a feature's *deviation*. Its *loudness* is that over its *reach*, the deviation that is far
out for it. The *evidence* is a soft count of the loud features, unless they are routine. The *score* is the
evidence over the host's threshold, so 1 means: as much is loud at once as it takes to open an incident here.
"""
