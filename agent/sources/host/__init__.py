"""This host's own figures: one module for each subsystem, and a sampler that runs them."""
