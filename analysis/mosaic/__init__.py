"""Objects larger than the field: matching, placing and blending tiles. See docs/real-objects.md."""
