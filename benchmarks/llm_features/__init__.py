"""What a language model's formulas add on three databases. Its replies are replayed over HTTP."""
