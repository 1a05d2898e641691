"""The expression language in which generated features are written, evaluated, saved and exported."""
