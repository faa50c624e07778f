"""The object networks, and the training of every classifier."""
