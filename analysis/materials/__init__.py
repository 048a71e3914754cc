"""What an object is made of: classes learnt from regions, a library's names, and mixtures. See docs/analysis.md."""

from lazy_loader import attach_stub

# The names in `__init__.pyi` load on first use, so that a command imports only what it needs.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
