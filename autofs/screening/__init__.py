"""The screening engine: which of many candidate columns are worth keeping."""
