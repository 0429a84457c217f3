"""From sampled columns to features: derived ones, transforms, and what counts as a deviation."""
