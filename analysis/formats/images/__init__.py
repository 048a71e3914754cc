"""The formats of cubes, and the arrays that read them from disk a part at a time."""
