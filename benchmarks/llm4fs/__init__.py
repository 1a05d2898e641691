"""The LLM4FS protocol on the paper's four tables."""
