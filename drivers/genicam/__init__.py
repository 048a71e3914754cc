"""GenICam cameras, through harvesters and the maker's GenTL producer."""
