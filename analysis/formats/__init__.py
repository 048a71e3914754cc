"""Reading and writing cubes, spectra and settings files."""
