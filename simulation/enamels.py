"""Reflectance curves in the manner of famille verte porcelain. They are drawn from formulas, not measured."""

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.spectral.spectra import Spectra, gaussian


def enamels() -> Spectra:
    """The materials of `chinaware` over 350-1100 nm. The first is the bare glazed body."""
    grid = np.arange(350.0, 1101.0, 5.0)

    def edge(at_nm: float, width_nm: float) -> NDArray[np.float64]:
        return np.asarray(1 / (1 + np.exp((at_nm - grid) / width_nm)))

    def peak(at_nm: float, fwhm_nm: float) -> NDArray[np.float64]:
        return gaussian(grid, at_nm, fwhm_nm)

    curves = {
        "porcelain": 0.30 + 0.53 * edge(378, 16) - 0.04 * peak(1050, 350),
        # Copper in a lead glaze passes green and absorbs broadly round 750 nm.
        "green": 0.045 + 0.30 * peak(528, 88) + 0.03 * peak(590, 90) + 0.33 * edge(960, 60),
        "turquoise": 0.09 + 0.43 * peak(497, 125) + 0.36 * edge(940, 65),
        "yellow": 0.09 + 0.60 * edge(505, 19) + 0.06 * edge(720, 60),
        # Haematite has a steep edge, a shoulder at 670 nm and a band at 870 nm. Coarser grains turn it towards purple.
        "bright red": 0.05 + 0.47 * edge(594, 11) + 0.17 * edge(705, 22) - 0.17 * peak(870, 170),
        # It has the bright red's first two scores in six visible bands, so one score plot cannot part the two.
        "dark red": 0.05 + 0.02 * peak(430, 90) + 0.28 * edge(592, 14) + 0.42 * edge(656, 13) - 0.2 * peak(880, 180),
        # Seen by diffuse light, gilding has the metal's edge at 510 nm but only part of its brightness.
        "gold": 0.13 + 0.27 * edge(515, 17) + 0.24 * edge(585, 30),
        # Manganese absorbs round 510 nm.
        "aubergine": 0.33 * edge(360, 25) - 0.21 * peak(530, 150) + 0.30 * edge(740, 55),
        "grey": 0.26 + 0.30 * edge(372, 20) + 0.06 * edge(760, 120),
        "black": 0.03 + 0.07 * edge(850, 130),
    }
    return Spectra(grid, np.array(list(curves.values())), tuple(curves), "chinaware")
