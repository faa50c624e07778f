"""Weighing a scan against the last few."""
