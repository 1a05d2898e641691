"""Related tables: how they join, and their aggregates as of each row's time."""
