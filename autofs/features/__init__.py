"""Named features: their graph, and their formulas with what those learned."""
