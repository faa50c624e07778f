"""Scoring methods on an unlabelled sequence, by what the scans before and after witness."""
