"""GenICam cameras, through harvesters and the maker's GenTL producer."""

import warnings

# Importing it overrides the whole program's warning filters.
with warnings.catch_warnings():
    import harvesters.core  # noqa: F401
