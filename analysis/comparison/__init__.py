"""How an object changed between captures. docs/methods.md gives the method."""
