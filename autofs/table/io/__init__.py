"""Files as untyped frames."""
