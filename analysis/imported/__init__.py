"""Counts from other software: matching their darks and whites, correcting them, and judging the result."""
