"""A pipeline's features, or its predictions, as code that runs without autofs: one SQL query, or one Python module."""
