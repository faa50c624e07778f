"""Weather and scenes made in code."""
