"""Spatial indexes and searches: the Numba kernels."""
