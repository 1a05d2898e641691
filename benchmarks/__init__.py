"""Benchmarks. Run one from the repository root as ``python -m benchmarks.NAME``."""
