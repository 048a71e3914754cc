"""Multiband imaging at a stereoscope. docs/python.md describes the names that `__init__.pyi` lists."""

import sys
from typing import Any


def __getattr__(name: str) -> Any:
    # Each name loads on first use, and so does the loader, so that `bandrig --help` imports nothing.
    from lazy_loader import attach_stub

    getter, _, names = attach_stub(__name__, __file__)
    if name == "__all__":
        return names
    return getter(name)


def __dir__() -> list[str]:
    return list(sys.modules[__name__].__all__)
