"""Whether the verdict and its interval are right, on simulated tables whose true gain is known."""
