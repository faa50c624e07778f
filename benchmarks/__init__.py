"""Benchmarks: run each as `python -m benchmarks.NAME`. `docs/benchmarks.md` holds their results."""
