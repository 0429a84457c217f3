"""How surprising each sample is to this host.

A *view* is one way to stray, and gives each feature's *deviation*. Its *loudness* is that over its *reach*,
the deviation that is far out for it: audible from 0.3, outside its band from 0.5, and loud from 1.
The *evidence* is a soft count of the loud features, unless they are *routine*: usual at this time.
The *score* is the evidence over the host's threshold, times the sensitivity. Above 1, an incident opens.
"""
