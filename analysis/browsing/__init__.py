"""Looking into a cube that need not fit in memory: a thinned part of it, and the spectrum at a place."""
