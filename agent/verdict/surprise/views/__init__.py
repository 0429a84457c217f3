"""The ways in which a feature can stray, one to a file. `view.py` has the interface, `stack.py` the list."""
