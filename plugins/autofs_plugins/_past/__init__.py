"""Statistics of the events before a row, which ``history`` and ``related`` share."""
