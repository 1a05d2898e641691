"""Tables: reading files, column kinds, splits and leak warnings."""
