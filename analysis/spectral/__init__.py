"""Spectra and what is made of them: built-in sets, a rig's optics, and colour."""
