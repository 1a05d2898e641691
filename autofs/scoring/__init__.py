"""Metrics, splits, intervals and the verdict."""
