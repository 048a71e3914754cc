"""Objects that are not flat and matt: focus, stacks of planes, and brackets of exposures. See docs/real-objects.md."""
