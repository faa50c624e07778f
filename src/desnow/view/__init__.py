"""What is shown of scans and of their verdicts."""
