"""Other rows that features read: related tables, a table's own past, and a forecast's series."""
