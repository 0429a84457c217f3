"""Drive a pipeline over history: replay, evaluate, tune and inspect."""
