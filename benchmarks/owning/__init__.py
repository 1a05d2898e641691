"""Refits, the gains of single features, and drift warnings."""
