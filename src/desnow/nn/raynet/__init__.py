"""Training raynet."""
