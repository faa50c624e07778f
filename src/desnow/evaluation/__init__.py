"""Scoring methods against labels, and fitting them."""
