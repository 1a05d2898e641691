"""A fitted pipeline: transform, predict, save and load."""
