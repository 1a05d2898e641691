"""Formulas alone, text tables, and tables that the defaults were not developed on."""
