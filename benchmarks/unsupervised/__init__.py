"""The selectors that need no labels, against the published figures. See docs/unsupervised.md."""
