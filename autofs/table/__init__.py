"""Tables: reading files, column kinds and leak warnings."""
