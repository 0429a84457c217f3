"""Find the odd hosts among many: each host is one example, and its peers are the training set."""
