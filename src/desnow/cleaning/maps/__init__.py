"""Clouds that hold many scans, which their times tell apart."""
