"""Talking to a language model: the client, its cache and caps, and reading replies."""
