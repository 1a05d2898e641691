"""Automated feature engineering: readable features, a saved pipeline and an honest verdict."""
