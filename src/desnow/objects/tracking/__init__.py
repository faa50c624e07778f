"""Following objects from scan to scan."""
