"""Multivariate image analysis after Geladi, Swerts and Lindgren (1994), on cubes of any size. See docs/analysis.md."""

from lazy_loader import attach_stub

# The names in `__init__.pyi` load on first use, so that a command imports only what it needs.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
