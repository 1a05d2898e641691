"""Recipes: their schema, reading them from YAML, and matching them with the installed plugins."""
