"""What the selectors that need no labels share: their input, and the steps of sparse PCA."""
