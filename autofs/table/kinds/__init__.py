"""Cells as typed columns: each column's kind, and the rules that parse it."""
