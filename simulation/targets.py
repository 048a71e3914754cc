"""Targets that serve the instrument's set-up."""

import math

import numpy as np

from bandrig.analysis.registration.printable import scattered_dots
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.painting import Canvas, disc
from bandrig.simulation.scene import Painted


def registration_target(rows: int, columns: int) -> Painted:
    """Black dots of many sizes, scattered over white paper.

    It looks the same in every band, has edges in every direction all over the field, and never repeats, so only one
    shift and scale can lay one picture of it on another.
    """
    materials = Spectra(np.array([200.0, 2500.0]), np.array([[0.85, 0.85], [0.04, 0.04]]), ("paper", "ink"), "target")
    pitch_px = float(np.clip(math.sqrt(rows * columns) / 32, 6, 40))
    centres, radii = scattered_dots(rows, columns, pitch_px)
    canvas = Canvas(rows, columns, materials)
    dots = [disc(centre, radius) for centre, radius in zip(centres, radii, strict=True)]
    canvas.paint("ink", dots, soften_px=0.6)
    return canvas.finish()
