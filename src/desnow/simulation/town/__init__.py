"""Busy streets made in code, with people, cycles and vehicles among what looks like them."""
