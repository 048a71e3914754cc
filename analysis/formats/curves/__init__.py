"""The formats of spectra. Each reader returns a `Listing`."""
