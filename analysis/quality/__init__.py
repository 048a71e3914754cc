"""How much a flaw of the bench costs a band, from the pictures alone."""
