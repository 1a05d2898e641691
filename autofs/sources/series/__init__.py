"""The series of a forecast: their steps, their stored past, and what new rows read of it."""
