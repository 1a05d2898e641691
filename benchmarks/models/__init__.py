"""Features chosen for other models and other metrics."""
