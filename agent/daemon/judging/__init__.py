"""The live pipeline, and what is kept of its results between scrapes."""
