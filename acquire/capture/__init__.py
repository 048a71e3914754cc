"""Captures and references: which shots to take, in what order, and into which file."""
