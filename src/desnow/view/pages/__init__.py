"""The 3-D page and the reports."""
