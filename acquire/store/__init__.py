"""What a capture keeps, and how it lies in its files."""
