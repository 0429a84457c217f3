"""Each feature's distribution, and the transform that suits it."""
