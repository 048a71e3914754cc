"""The steps of a capture."""
