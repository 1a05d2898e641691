"""Whether a run finds the terms that a made-up target was built from, and whether `autofs try` is fooled."""
