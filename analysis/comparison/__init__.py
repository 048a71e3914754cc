"""How an object changed between captures. docs/conservation.md gives the method."""
