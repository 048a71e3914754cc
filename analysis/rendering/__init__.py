"""Cubes as pictures on fixed scales, for figures, reports and windows alike. See docs/conservation.md."""

from bandrig.analysis.rendering.choosing import SHOWS, band_look, look_of, offered
from bandrig.analysis.rendering.look import Look, Ramp

__all__ = ["SHOWS", "Look", "Ramp", "band_look", "look_of", "offered"]
