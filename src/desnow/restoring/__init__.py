"""Putting back the surface points that snow hid."""
