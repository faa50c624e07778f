"""Benchmarks: run each as `python -m benchmarks.NAME`. `docs/results/` holds their figures."""
