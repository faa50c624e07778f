"""What sensors send: captures of their packets, bags of them, and the scans in those."""
