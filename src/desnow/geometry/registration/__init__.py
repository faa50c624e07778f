"""The motion between two scans."""
