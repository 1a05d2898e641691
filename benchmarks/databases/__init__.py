"""Features from related tables: their quality on public databases, and their speed."""
