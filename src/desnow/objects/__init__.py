"""Naming objects, and finding them in a scan."""
