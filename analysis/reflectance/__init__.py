"""Reflectance spectra and colour from a cube of bands, after Mohammadi, Nezamabadi, Berns and Taplin."""

from lazy_loader import attach_stub

# The names in `__init__.pyi` load on first use, so that a command imports only what it needs.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
