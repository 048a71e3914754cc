"""How far one band lies from another, how to bring it back, and how large a pixel is."""

from lazy_loader import attach_stub

# The names in `__init__.pyi` load on first use, so that a command imports only what it needs.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
