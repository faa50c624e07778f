"""Training the default classifier."""
