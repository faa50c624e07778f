"""Sources of scans, and the windows in which their scans are cleaned."""
