"""A pipeline's features as code that runs without autofs: one SQL query, or one Python module."""
