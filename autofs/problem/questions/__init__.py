"""A question to a database: a formula over the future, from which the rows and their labels are made."""
